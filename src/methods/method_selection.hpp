// Analyses a problem for the requested method, or for the one that `auto` selects.
#pragma once

#include "analysis/problem_analysis.hpp"

namespace plume {

// Throws InputError if no member is finite at the start, and Error if the problem is too stiff or
// its mesh exceeds `max_step_count`.
ProblemAnalysis analyse_problem(const Model& model, const ResolvedSettings& settings,
                                std::vector<Lanes> inputs, std::int64_t max_step_count = INT64_MAX);

// The method that `auto` selects for `inputs`, from the first pass only; Method::stiff if that pass
// detects stiffness. Throws InputError if no member is finite at the start, and Error if the mesh
// exceeds 100,000 steps.
Method select_method(const Model& model, const ResolvedSettings& settings,
                     std::vector<Lanes> inputs);

// Validates the `steps` setting as far as is possible without a kernel. Throws InputError.
void check_step_count(const Model& model, const ResolvedSettings& settings,
                      const ProblemAnalysis& analysis);

}  // namespace plume
