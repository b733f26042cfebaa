#include "solver/pilot.hpp"

#include <cmath>
#include <tuple>

#include "core/limits.hpp"
#include "solver/step_count.hpp"
#include "solver/verification.hpp"

namespace plume {

void Pilot::verify_and_calibrate() {
  std::tie(estimate_, calibration_) =
      verify_mesh({trials_, analysis_, settings_, context_.double_solver, limits::max_steps},
                  configuration_.mesh);
  if (is_single_precision())
    calibration_ = make_calibrator().calibrate_single_precision_rounding(
        context_.solver,
        SolvePlan(context_.solver.get_device(), configuration_.mesh, trials_.get_times()),
        calibration_.noise_parameters);
}

double Pilot::compute_error_limit(double stability_limit) const {
  // The pilot's maximum step error replaces the tolerance. If some members diverge or are
  // unstable, similar members are also unreliable, so the median member's error is used.
  std::vector<double> relative_errors = calibration_.paths.relative_errors;
  std::ranges::sort(relative_errors);
  const bool are_all_valid =
      analysis_.all_lanes_valid && std::isfinite(relative_errors.back()) &&
      find_unstable_lanes(model_, analysis_, configuration_.mesh.get_step_count(), stability_limit)
          .none();
  const double relative_error =
      are_all_valid ? relative_errors.back() : relative_errors[(relative_errors.size() - 1) / 2];
  // Errors of steps that skip a feature do not predict those of steps that resolve it.
  const double min_error = calibration_.paths.has_unresolved_features(/*min_relative_error=*/0)
                               ? 1e-5
                               : (is_single_precision() ? 1e-6 : 1e-13);
  // An unstable step has a relative error of about 1, so the margin decreases towards that value.
  if (!analysis_.all_lanes_valid && !(relative_error < 1e-2)) return 1e-2;
  return std::isfinite(relative_error)
             ? std::min(30 * std::max(relative_error, min_error), std::max(3 * relative_error, 0.1))
             : 0.1;
}

PilotResult Pilot::make_result(double error_limit) const {
  SolverConfiguration configuration = configuration_;
  NoiseParameters& noise_parameters = configuration.noise_parameters =
      calibration_.noise_parameters;
  noise_parameters.seed = settings_.seed;
  noise_parameters.error_limit = error_limit;
  noise_parameters.checks_features = analysis_.checks_features;
  noise_parameters.noise_levels = analysis_.noise_levels;
  configuration.max_lag = analysis_.max_lag;
  configuration.failed_fraction = static_cast<double>(estimate_.base.failure_count) /
                                  static_cast<double>(estimate_.base.member_count);
  return {std::move(configuration),
          {.draw_scales = calibration_.noise_parameters.noise,
           .estimated_error = estimate_.max_error,
           .predictable_until = estimate_.horizon}};
}

}  // namespace plume
