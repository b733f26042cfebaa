// Anneals a population from the prior to the posterior by sequential Monte Carlo. This determines
// the chains' initial positions, the proposals, the mesh and the relative weights of the modes.
#pragma once

#include "infer/engine.hpp"

namespace plume {

struct WarmUpResult {
  TemperatureLevel population;           // at the posterior
  std::vector<TemperatureLevel> stages;  // from prior to posterior, with one member per chain
};

// Throws Error if no draw from the prior has a finite density, or if every solve fails on a new
// mesh.
WarmUpResult warm_up_population(InferenceEngine& engine, Eigen::Index population_size,
                                Eigen::Index chain_count);

// Returns member_count resampled members in random order. Members assigned to the defensive
// component have weight 1e-9, because a jump from them is unlikely to be accepted.
Population select_initial_members(const TemperatureLevel& level, Eigen::Index member_count,
                                  std::mt19937_64& generator);

// Adapts step_size to the acceptance counts of iteration_count iterations, and also
// independence_count and updates_single_key unless `sampler` uses gradients.
void adapt_moves(TemperatureLevel& level, std::int64_t iteration_count, SamplerKind sampler);

}  // namespace plume
