#include "model/pde/space.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace plume {

double Space::get_wavenumber(std::size_t axis, double mode_number) const {
  return axis < axes.size() ? (is_periodic ? 2 : 1) * std::numbers::pi * mode_number / lengths[axis]
                            : 0;
}

// Lagrange interpolation, of a degree that keeps its error below the discretisation error.
std::vector<std::pair<int, double>> Space::compute_stencil(std::span<const double> target) const {
  std::vector<std::pair<int, double>> stencil = {{0, 1.0}};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const std::vector<double>& points = axes[axis].coordinates;
    const auto point_count = static_cast<int>(points.size());
    const double position = (target[axis] - points[0]) / (points[1] - points[0]);
    const bool is_on_grid_point = std::abs(position - std::round(position)) < 1e-9;
    const int stencil_width = is_on_grid_point ? 1 : (is_periodic ? 12 : 4);
    int first_index =
        static_cast<int>(is_on_grid_point ? std::round(position) : std::floor(position)) -
        (stencil_width - 1) / 2;
    if (!is_periodic) first_index = std::clamp(first_index, 0, point_count - stencil_width);
    std::vector<std::pair<int, double>> extended_stencil;
    for (int i = first_index; i < first_index + stencil_width; ++i) {
      double weight = 1;
      for (int j = first_index; j < first_index + stencil_width; ++j)
        weight *= j == i ? 1 : (position - j) / (i - j);
      for (const auto& [point, partial_weight] : stencil)
        extended_stencil.emplace_back(
            point * point_count + (i % point_count + point_count) % point_count,
            partial_weight * weight);
    }
    stencil = std::move(extended_stencil);
  }
  return stencil;
}

}  // namespace plume
