#pragma once

#include "support/ensemble.hpp"

namespace plume::test {

// Writes `problem_text` to p.toml, starting at line 2, and `table_text` to its data file d.csv.
struct FitProblem {
  FitProblem(const std::string& problem_text, const std::string& table_text) {
    directory.write_file("d.csv", table_text);
    problem = read_problem(directory.write_file("p.toml", "data.file = 'd.csv'\n" + problem_text));
  }

  TemporaryDirectory directory;
  Problem problem;
};

}  // namespace plume::test
