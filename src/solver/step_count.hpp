// Checks a uniform step count against the rates and the pulses of a problem.
// `stability_limit` is the maximum stable product of the step size and the rate.
#pragma once

#include "analysis/problem_analysis.hpp"

namespace plume {

LaneSet find_unstable_lanes(const Model& model, const ProblemAnalysis& analysis,
                            std::int64_t step_count, double stability_limit);

// Up to half of the members may be unstable: their error check fails, and they are rerun.
bool is_step_count_stable(const Model& model, const ProblemAnalysis& analysis,
                          std::int64_t step_count, double stability_limit);

[[noreturn]] void throw_unstable_steps(const Model& model, const ResolvedSettings& settings,
                                       const ProblemAnalysis& analysis, double stability_limit);

// The minimum uniform step count that puts two knots in every pulse without shared breakpoints.
double compute_min_pulse_steps(const Model& model, const ProblemAnalysis& analysis);

// Throws InputError: the `steps` setting, `step_count`, is too small to resolve a pulse.
[[noreturn]] void throw_skipped_pulse(std::int64_t step_count, std::int64_t required_step_count);

// Throws Error: a uniform mesh of `step_count` steps, the maximum, leaves features unresolved.
[[noreturn]] void throw_unresolved_features(std::int64_t step_count);

}  // namespace plume
