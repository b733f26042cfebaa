#include "reference/scores.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arrays.hpp"
#include "device/row_statistics.hpp"

namespace plume {

std::vector<Score> compute_scores(const Shape& shape, std::span<const Statistics> summary,
                                  const Reference& reference) {
  std::vector<Score> scores;
  const std::size_t variable_count = shape.variables.size();
  for (std::size_t variable = 0, point_count = 1; variable < variable_count;
       variable += point_count) {
    // A field has one score.
    const auto& arrays = shape.variables.arrays;
    const auto array = std::ranges::find(arrays, variable, &ArrayInfo::offset);
    const bool is_field = array != arrays.end() && is_spatial_array(*array);
    point_count = is_field ? array->size : 1;
    std::vector<std::size_t> summary_indices;
    for (std::size_t i = 0; i < shape.times.size() * point_count; ++i)
      summary_indices.push_back(i / point_count * variable_count + variable + i % point_count);
    std::vector<double> reference_values;
    double peak = 0;
    for (const std::size_t summary_index : summary_indices)
      peak = std::fmax(peak, std::abs(reference.values[summary_index]));
    double error_norm = 0;  // square root of the sum of squared errors
    double loss = 0;
    double spread_point_count = 0;
    double covered_count = 0;
    for (const std::size_t summary_index : summary_indices) {
      const Statistics& statistics = summary[summary_index];
      const double reference_value = reference.values[summary_index];
      const double error = reference_value - statistics.mean;
      if (!std::isfinite(error)) continue;
      reference_values.push_back(reference_value);
      error_norm = std::hypot(error_norm, error);
      covered_count +=
          std::abs(error) <= std::fmax(2 * statistics.sd, 0) + reference.accuracy * peak ? 1 : 0;
      if (!(statistics.sd > 0)) continue;
      loss += std::pow(error / statistics.sd, 2) + std::log(2 * std::numbers::pi) +
              2 * std::log(statistics.sd);
      ++spread_point_count;
    }
    if (reference_values.empty()) continue;
    const Moments moments =
        compute_strided_moments(reference_values.data(), std::ssize(reference_values), 1);
    scores.push_back(
        {is_field ? array->name : shape.variables.elements[variable],
         error_norm / std::sqrt(moments.count),
         moments.deviation_norm > 0 ? std::pow(error_norm / moments.deviation_norm, 2) : NAN,
         spread_point_count > 0 ? loss / spread_point_count : NAN, covered_count / moments.count});
  }
  return scores;
}

}  // namespace plume
