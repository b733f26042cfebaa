// An importance sample of the inputs' probabilities that covers their extreme tails.
#pragma once

#include <cstdint>
#include <vector>

namespace plume {

struct TailPoint {
  std::vector<double> probabilities;  ///< One for each input, from 1e-12 to 1 - 1e-12.
  double weight;                      ///< The probability mass that the point represents.
};

/// A Latin hypercube in which each coordinate is either uniform or log-uniform in its distance from
/// 0 or 1. On average at most 1.5 coordinates of a point are of the second kind, which bounds the
/// weights for any `input_count`.
std::vector<TailPoint> sample_tails(std::size_t input_count, std::size_t point_count,
                                    std::uint64_t seed);

}  // namespace plume
