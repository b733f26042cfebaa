/// @file
/// Text reports of results, as the command-line program prints them.
#pragma once

#include <string>

#include "plume/infer.hpp"
#include "plume/pce.hpp"

namespace plume {

/// @return The report of a `result` of solve().
std::string describe_result(const Result& result);
/// @return The report of a `result` of pce().
std::string describe_result(const PceResult& result);
/// @return The report of a `result` of infer().
std::string describe_result(const InferResult& result);

/// Formats scores as a table.
/// @param subject The name of the ensemble or surrogate that was scored.
/// @param scores One element per scalar variable or field.
/// @param reference The name of the reference solution.
std::string describe_scores(std::string_view subject, const std::vector<Score>& scores,
                            std::string_view reference);

/// @return A warning about the failed realisations, non-finite outputs and under-resolved grid in
///   `result`; empty if there are none.
std::string describe_failures(const Result& result);
/// @return A warning about the failed nodes and the undersampled cell in `result`, and the failures
///   in result.run; empty if there are none.
std::string describe_failures(const PceResult& result);
/// @return A warning about unconverged chains or failures in `result`; empty if there are none.
std::string describe_failures(const InferResult& result);

}  // namespace plume
