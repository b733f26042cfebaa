#include "core/cpu_allocation.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <ranges>
#include <set>
#include <thread>

#include "core/checksum.hpp"
#include "core/files.hpp"

namespace plume {
namespace {

namespace fs = std::filesystem;

using CpuSets = std::array<cpu_set_t, CpuMask().size() / CPU_SETSIZE>;

std::vector<std::string> split_text(std::string_view text, char separator) {
  return text | std::views::split(separator) | std::ranges::to<std::vector<std::string>>();
}

std::vector<std::string> read_lines(const fs::path& file) {
  return split_text(read_file(file).value_or(""), '\n');
}

CpuMask read_affinity() {
  CpuSets sets{};
  CpuMask mask;
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) return mask.set(0);
  for (std::size_t cpu = 0; cpu < mask.size(); ++cpu)
    mask[cpu] = CPU_ISSET_S(cpu, sizeof sets, sets.data()) != 0;
  return mask;
}

// An unlimited quota is "max" in cgroup v2 and -1 in v1. Both return the default CpuQuota.
CpuQuota read_directory_quota(const fs::path& directory, bool is_v2) {
  double quota = 0;
  double period = 0;
  if (is_v2) {
    std::ifstream(directory / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
    std::ifstream(directory / "cpu.cfs_period_us") >> period;
  }
  struct stat status{};
  if (quota <= 0 || period <= 0 || stat(directory.c_str(), &status) != 0) return {};
  return {quota / period, status.st_ino};
}

// This process's cgroup in the v2 hierarchy, or in the v1 hierarchy that has the controller `cpu`.
// A line of /proc/self/cgroup is ID:CONTROLLERS:PATH.
fs::path find_cgroup(const fs::path& root, bool is_v2) {
  for (const std::string& line : read_lines(root / "proc/self/cgroup")) {
    const std::vector<std::string> fields = split_text(line, ':');
    if (fields.size() >= 3 &&
        (is_v2 ? fields[1].empty() : std::ranges::contains(split_text(fields[1], ','), "cpu")))
      return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return {};
}

}  // namespace

CpuQuota read_cpu_quota(const fs::path& root) {
  CpuQuota min_quota;
  // A line is: ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAG...] - TYPE SOURCE SUPER_OPTIONS
  for (const std::string& line : read_lines(root / "proc/self/mountinfo")) {
    const bool is_v2 = line.contains(" - cgroup2 ");
    if (!is_v2 && !line.contains(" - cgroup ")) continue;
    const std::vector<std::string> fields = split_text(line, ' ');
    if (fields.size() < 10 ||
        !(is_v2 || std::ranges::contains(split_text(fields.back(), ','), "cpu")))
      continue;
    const fs::path relative_path = find_cgroup(root, is_v2).lexically_relative(fields[3]);
    if (relative_path.empty() || *relative_path.begin() == "..")
      continue;  // cgroup outside this mount
    fs::path directory = root / fs::path(fields[4]).relative_path();
    for (const fs::path& component : "." / relative_path) {
      directory /= component;
      const CpuQuota quota = read_directory_quota(directory, is_v2);
      if (quota.cpu_count < min_quota.cpu_count) min_quota = quota;
    }
  }
  return min_quota;
}

CpuAllocation read_cpu_allocation() {
  // Unlike the host name, the boot ID is the same in all containers of a machine.
  const std::string boot_id = read_file("/proc/sys/kernel/random/boot_id").value_or("");
  return {compute_checksum(boot_id), read_affinity(), read_cpu_quota()};
}

CpuMask read_permitted_cpus() {
  // The kernel intersects a requested mask with the cpuset. Only this temporary thread is affected.
  CpuMask permitted_cpus;
  std::jthread([&] {
    CpuSets sets{};
    for (std::size_t cpu = 0; cpu < permitted_cpus.size(); ++cpu)
      CPU_SET_S(cpu, sizeof sets, sets.data());
    sched_setaffinity(0, sizeof sets, sets.data());
    permitted_cpus = read_affinity();
  }).join();
  return permitted_cpus;
}

bool is_single_core(const CpuMask& mask) {
  std::set<std::string> cores;
  for (std::size_t cpu = 0; cpu < mask.size() && cores.size() < 2; ++cpu) {
    if (!mask[cpu]) continue;
    cores.insert(
        read_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu))
            .value_or(std::to_string(cpu)));
  }
  return cores.size() == 1;
}

}  // namespace plume
