// Computes a surrogate's coefficients from solves at the nodes of a design.
#pragma once

#include "pce/node_solver.hpp"
#include "plume/surrogate.hpp"

namespace plume {

// Rounds term_count up to a multiple of 8, so that rows fill whole vector registers.
constexpr std::int64_t pad_term_count(std::size_t term_count) {
  return static_cast<std::int64_t>(term_count + 7) / 8 * 8;
}

// Sets the coefficients of `surrogate`, whose inputs and orders must be set, and returns the number
// of failed nodes. The coefficients of a cell with a missing value at any node are NaN. Adds the
// fitting time, excluding the solves, to `seconds`.
std::int64_t fit_surrogate(Surrogate& surrogate, NodeSolver& solver, const Design& design,
                           const PceSettings& settings, double& seconds);

}  // namespace plume
