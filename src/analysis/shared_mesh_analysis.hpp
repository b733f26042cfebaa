// Completes the analysis for a method whose realisations share one mesh.
#pragma once

#include "analysis/problem_analysis.hpp"

namespace plume {

// Repeats mesh generation until the members and the error scales are consistent. Requires
// `initial_analysis.first_pass`. Throws as generate_mesh() does.
ProblemAnalysis analyse_shared_mesh(const Model& model, const ResolvedSettings& settings,
                                    InitialAnalysis initial_analysis);

}  // namespace plume
