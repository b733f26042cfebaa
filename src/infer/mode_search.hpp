// Searches for posterior modes that the warm-up missed, such as one in a tail of the prior.
#pragma once

#include <optional>

#include "infer/engine.hpp"

namespace plume {

/// Runs a stochastic ascent from the highest-density points of a sample that extends 7 sd into each
/// prior. If some outliers of posterior.mixture reach a log density above the 5th percentile of
/// posterior.members minus 3, returns at least member_count members sampled around them.
std::optional<Population> find_missed_modes(InferenceEngine& engine,
                                            const TemperatureLevel& posterior,
                                            Eigen::Index member_count);

}  // namespace plume
