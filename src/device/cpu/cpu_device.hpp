#pragma once

#include "device/device.hpp"

namespace plume {

// Opens the CPU with the concurrency of the current oneTBB arena, and the instruction set in
// $PLUME_SIMD or else the widest supported. Throws InputError if there is no compiler, or if
// $PLUME_SIMD names an unsupported instruction set.
std::unique_ptr<Device> open_cpu();

}  // namespace plume
