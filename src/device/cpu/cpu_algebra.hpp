#pragma once

#include "device/algebra.hpp"

namespace plume {

/// @return A stateless object with static storage duration. It operates on host memory.
Algebra& get_cpu_algebra();

}  // namespace plume
