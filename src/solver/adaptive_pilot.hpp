// The pilot of a method whose realisations choose their own steps.
#pragma once

#include <cmath>

#include "core/quantile.hpp"
#include "solver/pilot.hpp"

namespace plume {

class AdaptivePilot : public Pilot {
 public:
  using Pilot::Pilot;

 protected:
  // The realisations step to every knot of this mesh, and lanes synchronise there.
  [[nodiscard]] Mesh make_adaptive_mesh(std::int64_t default_knot_count) const {
    const bool has_fixed_steps = settings_.step_count > 0;
    Mesh mesh = make_uniform_mesh(has_fixed_steps ? settings_.step_count : default_knot_count);
    mesh.enable_adaptive_steps(has_fixed_steps ? HUGE_VAL : settings_.tolerance);
    return mesh;
  }

  PilotResult calibrate_on_mesh(Mesh mesh) {
    configuration_.mesh = std::move(mesh);
    verify_and_calibrate();
    PilotResult result = make_result(/*error_limit=*/1);  // step-size control bounds the error
    result.diagnostics.step_count = std::llround(compute_quantile(estimate_.base.step_counts, 0.5));
    result.configuration.equivalent_step_count = 20 * result.diagnostics.step_count;
    return result;
  }
};

}  // namespace plume
