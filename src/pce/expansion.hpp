#pragma once

#include "ensemble/session.hpp"
#include "methods/method_sequence.hpp"
#include "pce/germ.hpp"
#include "pce/scheme.hpp"
#include "plume/pce.hpp"
#include "reference/reference.hpp"

namespace plume {

// The validated inputs of an expansion, and the schemes to try in order.
struct ExpansionPlan {
  GermSet germs;
  std::vector<FitScheme> schemes;
  double target_error;

  // Throws InputError if pce does not support the problem.
  ExpansionPlan(const Problem& problem, const Model& model);

  [[nodiscard]] std::int64_t estimate_solve_count() const;
};

struct Expansion {
  PceResult result;  // without `run`
  EnsembleSummary summary;
};

// Increases the degree until the expansion converges, and uses Monte Carlo sampling for the cells
// in which it does not. `reference` is read if RunOptions::should_score is set. The expansion is
// complete only on the root rank.
Expansion compute_expansion(RunSession& session, MethodSequence& methods, const ExpansionPlan& plan,
                            const Reference& reference);

}  // namespace plume
