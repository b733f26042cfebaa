#include "distributed/thread_count.hpp"

#include <ranges>

#include "support/command.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

CpuAllocation make_allocation(int first_cpu, int cpu_count, CpuQuota quota = {}) {
  CpuAllocation allocation{.quota = quota};
  for (const int cpu : std::views::iota(first_cpu, first_cpu + cpu_count))
    allocation.affinity.set(cpu);
  return allocation;
}

int count_first_rank_threads(const std::vector<CpuAllocation>& rank_allocations) {
  return compute_thread_count(rank_allocations.front(), rank_allocations);
}

TEST(ThreadCount, DividesOnlySharedCpusAmongRanks) {
  const CpuAllocation first_socket = make_allocation(0, 12);
  const CpuAllocation second_socket = make_allocation(12, 12);
  EXPECT_EQ(count_first_rank_threads({first_socket}), 12);
  EXPECT_EQ(count_first_rank_threads({first_socket, second_socket}), 12);
  EXPECT_EQ(count_first_rank_threads({first_socket, second_socket, first_socket}), 6);
  EXPECT_EQ(count_first_rank_threads(std::vector(3, first_socket)), 4);
  EXPECT_EQ(count_first_rank_threads(std::vector(20, first_socket)), 1);
}

TEST(ThreadCount, DividesQuotaAmongRanksInSameCgroup) {
  EXPECT_EQ(count_first_rank_threads({make_allocation(0, 64, {2.5, 1})}), 3);
  EXPECT_EQ(count_first_rank_threads({make_allocation(0, 64, {0.1, 1})}), 1);
  EXPECT_EQ(count_first_rank_threads({make_allocation(0, 2, {8, 1})}), 2);
  EXPECT_EQ(count_first_rank_threads(std::vector(2, make_allocation(0, 64, {8, 1}))), 4);
  EXPECT_EQ(
      count_first_rank_threads({make_allocation(0, 64, {8, 1}), make_allocation(0, 64, {8, 2})}),
      8);
}

double read_quota_from_files(const std::map<std::string, std::string>& files) {
  const TemporaryDirectory root_directory;
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories((root_directory / name).parent_path());
    root_directory.write_file(name, contents);
  }
  return read_cpu_quota(root_directory / "").cpu_count;
}

TEST(CpuQuota, IsMinimumOverAncestorsUnderCgroupV2) {
  const std::string mount_info = "35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n";
  EXPECT_EQ(read_quota_from_files({{"proc/self/mountinfo", mount_info},
                                   {"proc/self/cgroup", "0::/job/step/task\n"},
                                   {"sys/fs/cgroup/job/cpu.max", "250000 100000\n"},
                                   {"sys/fs/cgroup/job/step/cpu.max", "400000 100000\n"},
                                   {"sys/fs/cgroup/job/step/task/cpu.max", "max 100000\n"}}),
            2.5);
  EXPECT_EQ(read_quota_from_files({{"proc/self/mountinfo", mount_info},
                                   {"proc/self/cgroup", "0::/\n"},
                                   {"sys/fs/cgroup/cpu.max", "50000 100000\n"}}),
            0.5);
  EXPECT_EQ(read_quota_from_files({}), HUGE_VAL);
}

TEST(CpuQuota, IsReadFromContainerMountUnderCgroupV1) {
  std::map<std::string, std::string> files = {
      {"proc/self/mountinfo",
       "40 33 0:35 /docker/ab /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"},
      {"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/ab\n"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n"},
      {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n"}};
  EXPECT_EQ(read_quota_from_files(files), 3);
  files["sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(read_quota_from_files(files), HUGE_VAL);
}

TEST_F(Command, ReportsRankBoundToOneCore) {
  const CpuAllocation allocation = read_cpu_allocation();
  if (is_single_core(allocation.affinity) || allocation.quota.cpu_count <= 2)
    GTEST_SKIP() << "requires at least two cores and a CPU quota above 2";
  const auto run_with_binding = [&](const std::string& binding) {
    return run_shell("timeout 120 mpirun --allow-run-as-root -n 1 --bind-to " + binding +
                     R"( "$plume" solve "$examples/sir.toml" -n 1 --device cpu)");
  };
  const CommandResult bound_result = run_with_binding("hwthread --use-hwthread-cpus");
  EXPECT_THAT(bound_result.standard_output, HasSubstr(" 1 thread)"));
  EXPECT_THAT(bound_result.standard_error, HasSubstr("the launcher bound this rank to one core"));
  const CommandResult unbound_result = run_with_binding("none");
  EXPECT_THAT(unbound_result.standard_output, HasSubstr(" threads)"));
  EXPECT_THAT(unbound_result.standard_error, Not(HasSubstr("one core")));
}

}  // namespace
}  // namespace plume::test
