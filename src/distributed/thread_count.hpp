// The number of threads for a rank, given the CPUs that it shares with other ranks.
#pragma once

#include <span>

#include "core/cpu_allocation.hpp"
#include "plume/solve.hpp"

namespace plume {

// `machine_allocations` has an entry for each rank on this machine, including `allocation`.
int compute_thread_count(const CpuAllocation& allocation,
                         std::span<const CpuAllocation> machine_allocations);

// Collective: every rank must call it. Warns if a launcher has bound rank 0 to one core
// and the job leaves usable CPUs idle.
int choose_thread_count(const RunOptions& options);

}  // namespace plume
