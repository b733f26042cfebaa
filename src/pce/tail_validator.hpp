// Weighted solves in the tails of the inputs, which SurrogateValidator has too few points to
// sample.
#pragma once

#include "pce/node_solver.hpp"
#include "plume/surrogate.hpp"

namespace plume {

/// Computes, for each cell, weighted L2 norms over the tails. Failed solves are excluded.
class TailValidator {
 public:
  TailValidator(NodeSolver& solver, const Model& model, const GermSet& germs, std::uint64_t seed);

  /// Returns the norm of the error of `surrogate`.
  [[nodiscard]] std::vector<double> measure_errors(const Surrogate& surrogate) const;

  /// Returns the norm of the deviation from the mean in `summary`, over the lowest-weight points
  /// until their total weight reaches max_probability.
  [[nodiscard]] std::vector<double> measure_deviations(std::span<const Statistics> summary,
                                                       double max_probability) const;

 private:
  // `deviations` is [cell][node].
  [[nodiscard]] std::vector<double> integrate_squares(const double* deviations,
                                                      std::int64_t node_count) const;

  Device& device_;
  std::int64_t cell_count_;
  Design design_;               // sorted by increasing weight
  std::vector<double> values_;  // [cell][node]
};

}  // namespace plume
