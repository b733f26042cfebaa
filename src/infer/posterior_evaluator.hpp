// Evaluates solutions and likelihood terms at posterior points, outside the chain kernels.
#pragma once

#include "infer/mixture.hpp"
#include "methods/method_compiler.hpp"

namespace plume {

// Returns one column per root. `states` and `inputs` have one column per variable; either may be
// empty.
Eigen::MatrixXd evaluate_nodes(const Graph& graph, std::span<const NodeId> roots, double time,
                               const Points& states, const Points& inputs);

// Maps unconstrained `positions` to the model's inputs.
Points compute_inputs(const Model& model, const Points& positions);

// Solves the full trajectory of each member, with `keys` as the realisation indices.
class PosteriorEvaluator {
 public:
  PosteriorEvaluator(const PreparedMethod& method, const Points& inputs,
                     std::span<const double> condition_sds, const Eigen::ArrayXd& keys);

  // Returns one column per saved time and variable.
  [[nodiscard]] const Eigen::MatrixXd& get_values() const { return values_; }

  // Evaluates the likelihood nodes `roots` at data row `row`.
  [[nodiscard]] Eigen::MatrixXd evaluate_row(std::span<const NodeId> roots, std::size_t row,
                                             const Points& filter_state = {}) const;

 private:
  const Model& model_;
  Points inputs_;
  Eigen::MatrixXd values_;
};

}  // namespace plume
