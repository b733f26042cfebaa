// The configuration of one surrogate fit: terms, rule and node count.
#pragma once

#include <span>
#include <vector>

#include "pce/design.hpp"

namespace plume {

struct FitScheme {
  PceSettings settings;  // with the rule, degree and rule size resolved
  std::vector<std::int32_t> orders;
  double node_count = 0;

  [[nodiscard]] Design build_design(std::span<const Germ> germs, std::uint64_t seed) const;
};

// Returns the candidate schemes by increasing degree, or one scheme if requested_settings.degree is
// set. Throws InputError if the first scheme exceeds a limit or the settings conflict.
std::vector<FitScheme> build_schemes(const PceSettings& requested_settings, std::size_t input_count,
                                     std::size_t cell_count);

}  // namespace plume
