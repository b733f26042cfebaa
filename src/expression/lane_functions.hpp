#pragma once

#include "expression/interpreter.hpp"

namespace plume {

// Returns SLEEF's SIMD implementation of `op` for this processor, or null if there is none.
LaneFunction find_lane_function(Op op);

}  // namespace plume
