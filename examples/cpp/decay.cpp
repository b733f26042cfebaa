// Solves an ensemble through the C++ API.
#include <iostream>
#include <plume/solve.hpp>

int main() try {
  plume::Problem problem = plume::parse_problem(R"toml(
    parameters.k = 1
    initial.u = 1
    equations.u = "-k*u"
    time = { span = [0, 1], save = 11 })toml");
  problem.set("k", "normal(1, 0.1)");

  const auto file = plume::open_output("decay.csv");
  const plume::Result result = plume::solve(problem, {.sinks = {file.get()}});
  const plume::Statistics& final_statistics = result.at(/*time_index=*/10, /*variable_index=*/0);
  std::cout << "u(1) = " << final_statistics.mean << " +- " << final_statistics.sd << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
