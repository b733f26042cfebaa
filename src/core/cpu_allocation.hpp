// The CPUs and the CPU time that Linux allows this process.
#pragma once

#include <bitset>
#include <cmath>
#include <cstdint>
#include <filesystem>

namespace plume {

using CpuMask = std::bitset<8192>;  // the maximum CPU count of Linux

struct CpuQuota {
  double cpu_count = HUGE_VAL;
  std::uint64_t cgroup_id = 0;  // the inode of the cgroup that sets the quota
};

// Trivially copyable, so that ranks can exchange it.
struct CpuAllocation {
  std::uint64_t machine_id = 0;
  CpuMask affinity;
  CpuQuota quota;
};

// The smallest quota of this process's cgroup and its ancestors, under cgroup v1 or v2. The paths
// in /proc and /sys are taken relative to `root`.
CpuQuota read_cpu_quota(const std::filesystem::path& root = "/");

// The result has the affinity mask of the calling thread.
CpuAllocation read_cpu_allocation();

// The widest affinity mask that the process's cpuset permits.
CpuMask read_permitted_cpus();

// Whether all CPUs in `mask` are hardware threads of one core.
bool is_single_core(const CpuMask& mask);

}  // namespace plume
