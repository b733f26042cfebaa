// The spatial coordinates of a result's variables.
#pragma once

#include <cmath>

#include "core/arrays.hpp"
#include "plume/result.hpp"

namespace plume {

// Empty if the problem has no spatial fields.
inline std::vector<Axis> get_spatial_axes(const NameList& variables) {
  const bool is_spatial = !variables.arrays.empty() && is_spatial_array(variables.arrays[0]);
  return is_spatial ? variables.arrays[0].axes : std::vector<Axis>();
}

// Each element's coordinate on `axis_index`; NaN for a variable with no spatial axes.
inline std::vector<double> get_coordinates(const NameList& variables, std::size_t axis_index) {
  std::vector<double> coordinates;
  for (const ArrayInfo& array : variables.arrays) {
    for (std::size_t i = 0; i < array.size; ++i) {
      const auto last_axis_size =
          static_cast<std::size_t>(array.axes.empty() ? 1 : array.axes.back().size);
      coordinates.push_back(
          array.axes.empty()
              ? NAN
              : array.axes[axis_index]
                    .coordinates[axis_index + 1 == array.axes.size() ? i % last_axis_size
                                                                     : i / last_axis_size]);
    }
  }
  return coordinates;
}

}  // namespace plume
