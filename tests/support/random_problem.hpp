// Seeded random problems with closed forms, composed of a forcing and a system that integrates it.
#pragma once

#include <cstdint>
#include <string>

namespace plume::test {

struct RandomProblem {
  std::string description;
  /// Problem TOML whose last output, error, is a realisation's error divided by the solution scale.
  std::string text;
};

RandomProblem generate_random_problem(std::uint64_t seed);

}  // namespace plume::test
