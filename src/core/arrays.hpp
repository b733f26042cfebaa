// Queries on the arrays of a NameList.
#pragma once

#include "plume/result.hpp"

namespace plume {

// Whether the axes of `array` are grid coordinates, as opposed to index ranges.
inline bool is_spatial_array(const ArrayInfo& array) {
  return !array.axes.empty() && !array.axes[0].coordinates.empty();
}

}  // namespace plume
