// Summary statistics from a quasi-random sample of a surrogate.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.hpp"
#include "pce/germ.hpp"
#include "plume/result.hpp"
#include "plume/surrogate.hpp"

namespace plume {

/// Samples `surrogate` plus normal noise on `device`.
/// @param germs The inputs of `surrogate`.
/// @param solver_sd [cell], in host memory: the standard deviation of the noise.
/// @param seed The seed of the Sobol design.
/// @return The statistics of each cell.
/// @throws Error If the device fails or runs out of memory.
std::vector<Statistics> sample_surrogate(Device& device, const Surrogate& surrogate,
                                         const GermSet& germs, std::span<const double> solver_sd,
                                         std::uint64_t seed);

}  // namespace plume
