// Resident memory depends on thread scheduling, huge pages and timed checkpoints. These tests
// therefore count allocated bytes, on one thread and with no checkpoint.
#include <malloc.h>

#include "support/ensemble.hpp"

namespace plume::test {
namespace {

std::int64_t get_heap_bytes() {
  const struct mallinfo2 heap_info = mallinfo2();
  return static_cast<std::int64_t>(heap_info.uordblks + heap_info.hblkhd);
}

// Returns the maximum heap growth in bytes, sampled at the end of each chunk.
std::int64_t measure_peak_heap_bytes(const std::string& realisation_count) {
  const Problem problem =
      override_settings(load_example("sir"), {"realisations=" + realisation_count});
  const TemporaryDirectory directory;
  const auto summary_sink = open_output(directory / "summary.csv");
  const std::int64_t initial_bytes = get_heap_bytes();
  std::int64_t peak_bytes = 0;
  RunOptions options{.device = "cpu", .thread_count = 1, .sinks = {summary_sink.get()}};
  options.progress_callback = [&](std::int64_t, std::int64_t) {
    peak_bytes = std::max(peak_bytes, get_heap_bytes() - initial_bytes);
    return true;
  };
  solve(problem, options);
  return peak_bytes;
}

TEST(Memory, SummaryHeapUsageIsIndependentOfEnsembleSize) {
  measure_peak_heap_bytes("1");  // warm-up: performs the one-time allocations
  const std::int64_t baseline_peak_bytes = measure_peak_heap_bytes("2e4");
  ASSERT_GT(baseline_peak_bytes, 1 << 20) << "baseline_peak_bytes must include the chunk buffers";
  // One byte for each extra realisation would be 380,000.
  EXPECT_LT(measure_peak_heap_bytes("4e5"), baseline_peak_bytes + 200'000);
}

}  // namespace
}  // namespace plume::test
