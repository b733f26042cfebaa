#include "distributed/thread_count.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "distributed/communicator.hpp"
#include "distributed/launcher.hpp"

namespace plume {
namespace {

std::vector<CpuAllocation> gather_machine_allocations(const CpuAllocation& allocation,
                                                      Ranks* ranks) {
  const Communicator communicator(ranks);
  std::vector<CpuAllocation> allocations(communicator.get_rank_count(), allocation);
  if (!communicator.is_root()) communicator.send_values(0, std::span(&allocation, 1));
  for (int rank = 1; communicator.is_root() && rank < communicator.get_rank_count(); ++rank)
    communicator.receive_values(rank, std::span(&allocations[rank], 1));
  communicator.broadcast_values(0, std::span(allocations));
  // Ranks that are threads of one process share its thread pool, so each may use the whole pool.
  if (ranks == nullptr || ranks->info.local_rank_count == 1) return {allocation};
  std::erase_if(allocations, [&](const CpuAllocation& other_allocation) {
    return other_allocation.machine_id != allocation.machine_id;
  });
  return allocations;
}

// Open MPI binds each rank to one core by default when it starts one or two.
void warn_about_binding(const RunOptions& options, const CpuAllocation& allocation,
                        std::span<const CpuAllocation> machine_allocations) {
  const Communicator communicator(options.ranks);
  // Independent processes, as with PLUME_MPI=0, cannot determine each other's CPU affinity.
  const bool has_all_ranks = get_launched_process_count() == communicator.get_rank_count();
  if (!options.message_callback || !communicator.is_root() || !has_all_ranks ||
      !is_single_core(allocation.affinity))
    return;
  CpuMask used_cpus;
  for (const CpuAllocation& other_allocation : machine_allocations)
    used_cpus |= other_allocation.affinity;
  const double usable_cpu_count = std::min(static_cast<double>(read_permitted_cpus().count()),
                                           std::ceil(allocation.quota.cpu_count));
  if (static_cast<double>(used_cpus.count()) >= usable_cpu_count) return;
  options.message_callback(fmt::format(
      "the launcher bound this rank to one core, so the job uses {} of this machine's {} "
      "CPUs; start more ranks, or use mpirun --bind-to none or srun --cpu-bind=none",
      used_cpus.count(), usable_cpu_count));
}

}  // namespace

int compute_thread_count(const CpuAllocation& allocation,
                         std::span<const CpuAllocation> machine_allocations) {
  // Each CPU is divided among the ranks that may run on it, and a quota among those in its cgroup.
  double cpu_share = 0;
  for (std::size_t cpu = 0; cpu < allocation.affinity.size(); ++cpu) {
    if (!allocation.affinity[cpu]) continue;
    cpu_share += 1.0 / static_cast<double>(std::ranges::count_if(
                           machine_allocations, [&](const auto& other_allocation) {
                             return other_allocation.affinity[cpu];
                           }));
  }
  const auto cgroup_rank_count =
      std::ranges::count_if(machine_allocations, [&](const auto& other_allocation) {
        return other_allocation.quota.cgroup_id == allocation.quota.cgroup_id;
      });
  const double quota_share =
      std::ceil(allocation.quota.cpu_count) / static_cast<double>(cgroup_rank_count);
  constexpr double rounding_tolerance = 1e-6;  // of the sum in cpu_share
  return std::max(1, static_cast<int>(std::min(cpu_share + rounding_tolerance, quota_share)));
}

int choose_thread_count(const RunOptions& options) {
  const CpuAllocation allocation = read_cpu_allocation();
  const std::vector<CpuAllocation> machine_allocations =
      gather_machine_allocations(allocation, options.ranks);
  const auto cpu_count = static_cast<int>(allocation.affinity.count());
  if (options.thread_count == 0 || options.thread_count > cpu_count)
    warn_about_binding(options, allocation, machine_allocations);
  return options.thread_count > 0 ? std::min(options.thread_count, cpu_count)
                                  : compute_thread_count(allocation, machine_allocations);
}

}  // namespace plume
