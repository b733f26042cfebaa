// Ranks that are threads of one process.
#pragma once

#include <functional>

#include "plume/ranks.hpp"

namespace plume {

// Calls `rank_function` on `rank_count` threads; the calling thread is rank 0. If a rank throws,
// the others abort at their next message exchange, and the first exception is rethrown.
void run_as_ranks(int rank_count, const std::function<void(Ranks&)>& rank_function);

}  // namespace plume
