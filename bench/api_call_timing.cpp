// The C++ side of interfaces.py: `api_call_timing COMMAND FILE ROUNDS` prints the minimum time of
// the API call COMMAND, with the full result stored in memory.
#include <fmt/format.h>

#include <cmath>

#include "core/stopwatch.hpp"
#include "plume/dataset.hpp"

namespace plume {
namespace {

void run_command(std::string_view command, const char* file) {
  const Problem problem = read_problem(file);
  RunOptions options{.device = "cpu"};
  Dataset dataset;
  if (command == "pce") {
    dataset = to_dataset(problem, pce(problem, options));
  } else if (command == "infer") {
    dataset = to_dataset(problem, infer(problem, options));
  } else {
    const auto sink = open_dataset_sink(dataset);
    options.sinks = {sink.get()};
    solve(problem, options);
  }
}

}  // namespace
}  // namespace plume

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  try {
    double min_seconds = HUGE_VAL;
    for (int round = std::stoi(argv[3]); round >= 0; --round) {
      double seconds = 0;
      plume::time_call(seconds, [&] { plume::run_command(argv[1], argv[2]); });
      min_seconds = std::min(min_seconds, seconds);
    }
    fmt::print("{}\n", min_seconds);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
