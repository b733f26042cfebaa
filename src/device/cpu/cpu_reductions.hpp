#pragma once

#include "device/reductions.hpp"

namespace plume {

/// @return A stateless object with static storage duration. It operates on host memory.
Reductions& get_cpu_reductions();

}  // namespace plume
