#pragma once

#include "infer/warm_up.hpp"

namespace plume {

// Returns parallel tempering levels, by increasing temperature, with approximately equal swap rates
// between neighbours. If requested_count is nullopt, the level count, from 4 to 32, is derived from
// the number of distinct temperatures in `stages`.
std::vector<TemperatureLevel> build_ladder(InferenceEngine& engine,
                                           const std::vector<TemperatureLevel>& stages,
                                           std::optional<std::int64_t> requested_count);

}  // namespace plume
