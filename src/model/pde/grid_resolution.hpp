// Finds the grid that resolves a field problem's initial values and sources.
#pragma once

#include <cstdint>

namespace plume {

struct Model;

struct GridResolution {
  /// The refinement factor, on each axis, of the pilot's reference grid.
  int reference_refinement = 2;
  /// If the reference grid also misses a feature, the point count on the last axis that resolves
  /// it. Otherwise 0.
  std::int64_t required_point_count = 0;
};

/// Encloses, over each cell, the parts of the formulas that depend on position and not on a field.
/// Call it before add_fields(), which overwrites OdeSystem::initial.
GridResolution analyse_grid_resolution(Model& model);

}  // namespace plume
