#include "solver/step_count.hpp"

#include <fmt/format.h>
#include <cmath>

#include "plume/error.hpp"

namespace plume {

LaneSet find_unstable_lanes(const Model& model, const ProblemAnalysis& analysis,
                            std::int64_t step_count, double stability_limit) {
  return analysis.find_unstable_lanes(model.get_span() / static_cast<double>(step_count),
                                      stability_limit, model.end);
}

bool is_step_count_stable(const Model& model, const ProblemAnalysis& analysis,
                          std::int64_t step_count, double stability_limit) {
  return 2 * find_unstable_lanes(model, analysis, step_count, stability_limit).count() <=
         analysis.lanes.count();
}

void throw_unstable_steps(const Model& model, const ResolvedSettings& settings,
                          const ProblemAnalysis& analysis, double stability_limit) {
  const double required_step_count =
      std::ceil(1.1 * model.get_span() * analysis.get_median_rate() / stability_limit);
  throw InputError(fmt::format(
      "{} steps are insufficient for the {} method to be stable, because the equations have rates "
      "up to {:.3g}; use at least {:.0f} steps, or omit steps to derive them from the tolerance",
      settings.step_count, to_string(settings.method), analysis.get_median_rate(),
      required_step_count));
}

double compute_min_pulse_steps(const Model& model, const ProblemAnalysis& analysis) {
  return std::ceil(2 * model.get_span() / analysis.breakpoints.min_member_gap);
}

void throw_skipped_pulse(std::int64_t step_count, std::int64_t required_step_count) {
  throw InputError(fmt::format(
      "{} steps may not resolve a short pulse in the equations; use at least {} steps, or "
      "omit steps to derive the step count from the tolerance",
      step_count, required_step_count));
}

void throw_unresolved_features(std::int64_t step_count) {
  throw Error(fmt::format(
      "the equations have a pulse or a switch that {} uniform steps do not resolve, and more would "
      "exceed the step limit; shorten time.span or widen the pulse",
      step_count));
}

}  // namespace plume
