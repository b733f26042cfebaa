#pragma once

#include "ensemble/session.hpp"
#include "plume/infer.hpp"

namespace plume {

struct Posterior {
  InferResult result;       // without `run`
  Shape shape;              // of the predictions, with the reported parameters as inputs
  EnsembleSummary summary;  // of the predictions
  std::unique_ptr<PreparedMethod> method;  // with the final settings and pilot result
};

// Returns the problem from which to build the session. Throws InputError if infer does not support
// `problem` or `options`.
Problem prepare_inference_problem(const Problem& problem, const RunOptions& options);

// `problem` is a result of prepare_inference_problem(), and `session` has its inference model.
Posterior sample_posterior(const Problem& problem, RunSession& session);

}  // namespace plume
