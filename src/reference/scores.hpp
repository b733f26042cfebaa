// The scores of an ensemble against a reference solution.
#pragma once

#include <span>
#include <vector>

#include "plume/result.hpp"
#include "reference/reference.hpp"

namespace plume {

// Returns a score for each variable that has a reference. `summary` is [time][variable].
std::vector<Score> compute_scores(const Shape& shape, std::span<const Statistics> summary,
                                  const Reference& reference);

}  // namespace plume
