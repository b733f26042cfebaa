#include "solver/solver_configuration.hpp"

#include <algorithm>
#include <cmath>

namespace plume {

NoiseParameters refine_noise_parameters(const Model& model,
                                        const SolverConfiguration& configuration,
                                        int refinement_factor, bool is_finest_mesh) {
  NoiseParameters noise_parameters = configuration.noise_parameters;
  // Adaptive steps depend on the floors, which must remain those that the pilot verified.
  if (configuration.mesh.get_tolerance() > 0) return noise_parameters;
  // The error of a step across a member-specific jump is first order in the step size, so no
  // affordable mesh meets a tight tolerance. The draws at the jump are as large as that error.
  const bool has_member_jumps = std::ranges::any_of(model.system.switches, [&](NodeId id) {
    return model.graph[id].dependencies != time_dependency;
  });
  if ((has_member_jumps || noise_parameters.checks_features) && !model.pde && is_finest_mesh) {
    noise_parameters.error_limit = std::max(noise_parameters.error_limit, 0.01);
    // Rescale from the onset scale to the state's full magnitude.
    for (double& floor : noise_parameters.floors) floor *= 1000;
  }
  if (model.pde && noise_parameters.checks_features && is_finest_mesh)
    noise_parameters.error_limit = std::max(noise_parameters.error_limit, 1e-3);
  // With feature checks, and except on the finest mesh, an ODE state that stayed at 0 in the pilot
  // has an error floor of 0, so that its error is relative to its current magnitude.
  for (double& floor : noise_parameters.floors) {
    if (floor == HUGE_VAL && noise_parameters.checks_features && !is_finest_mesh && !model.pde)
      floor = 0;
  }
  if (is_finest_mesh) noise_parameters.noise_levels.clear();
  for (double& noise : noise_parameters.noise)
    noise *= configuration.plan_factory->get_noise_factor(refinement_factor);
  return noise_parameters;
}

}  // namespace plume
