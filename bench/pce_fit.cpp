// The C++ side of chaos.py. Prints the minimum fit_seconds for a problem file, then the mean, sd
// and total Sobol index of the last saved value.
#include <fmt/format.h>

#include <cmath>

#include "plume/pce.hpp"

int main(int argc, char** argv) {
  try {
    const plume::Problem problem = plume::read_problem(argc == 2 ? argv[1] : "");
    double min_seconds = HUGE_VAL;
    plume::PceResult result;
    for (int round = 0; round < 30; ++round) {
      result = plume::pce(problem, {.device = "cpu"});
      min_seconds = std::min(min_seconds, result.fit_seconds);
    }
    fmt::print("{} {} {} {}\n", min_seconds, result.run.summary.back().mean,
               result.run.summary.back().sd, result.total_order.back());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
