#include "model/tail_design.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace plume {

std::vector<TailPoint> sample_tails(std::size_t input_count, std::size_t point_count,
                                    std::uint64_t seed) {
  const double log_range = std::log(0.5 / 1e-12);
  const double tail_fraction = std::min(0.5, 1.5 / static_cast<double>(input_count));
  const auto stratum_count = static_cast<double>(point_count);
  std::vector<TailPoint> points(point_count, {{}, 1 / stratum_count});
  std::mt19937_64 rng(seed);
  std::vector<int> strata(point_count);
  std::ranges::iota(strata, 0);
  for (std::size_t input_index = 0; input_index < input_count; ++input_index) {
    std::ranges::shuffle(strata, rng);
    for (std::size_t i = 0; i < point_count; ++i) {
      const double uniform_sample =
          (strata[i] + std::uniform_real_distribution(0.01, 0.99)(rng)) / stratum_count;
      const double folded_sample = 2 * std::min(uniform_sample, 1 - uniform_sample);
      const double tail_probability =
          folded_sample < tail_fraction
              ? 0.5 * std::exp(-log_range * folded_sample / tail_fraction)
              : 0.5 * (folded_sample - tail_fraction) / (1 - tail_fraction);
      points[i].probabilities.push_back(uniform_sample < 0.5 ? tail_probability
                                                             : 1 - tail_probability);
      points[i].weight /= 1 - tail_fraction + tail_fraction / (2 * log_range * tail_probability);
    }
  }
  return points;
}

}  // namespace plume
