// The mesh and the noise parameters that a pilot chose for an ensemble.
#pragma once

#include "solver/loaded_program.hpp"

namespace plume {

struct SolverConfiguration {
  Mesh mesh;
  NoiseParameters noise_parameters;
  std::shared_ptr<const PlanFactory> plan_factory = std::make_shared<PlanFactory>();
  std::int64_t equivalent_step_count = 0;  // adaptive methods' cost, in explicit steps
  double max_lag = 0;                      // over the pilot's members
  int refinement_factor = 1;       // factor that verify_mesh() applied to the generated mesh
  bool has_member_meshes = false;  // reruns may use generate_member_mesh()
  double failed_fraction = 0;      // fraction of pilot members that did not reach the end time
};

// The noise scales and error-check limits for the mesh refined by `refinement_factor`.
NoiseParameters refine_noise_parameters(const Model& model,
                                        const SolverConfiguration& configuration,
                                        int refinement_factor, bool is_finest_mesh);

}  // namespace plume
