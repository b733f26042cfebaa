// The state and the stages that the pilots of the ODE methods share.
#pragma once

#include "solver/calibration.hpp"
#include "solver/solver_method.hpp"

namespace plume {

class Pilot {
 public:
  explicit Pilot(const PilotContext& context, std::size_t uniform_time_count = 100)
      : context_(context),
        model_(context.solver.get_model()),
        settings_(context.settings),
        analysis_(context.analysis),
        trials_(model_, analysis_, uniform_time_count) {}

 protected:
  [[nodiscard]] bool is_single_precision() const {
    return settings_.precision == Precision::single_precision;
  }
  [[nodiscard]] Calibrator make_calibrator() const { return {trials_, analysis_, estimate_}; }
  [[nodiscard]] Mesh make_uniform_mesh(std::int64_t step_count) const {
    return Mesh::make_uniform(model_.start, model_.end, step_count, analysis_.get_max_rate(),
                              analysis_.breakpoints.shared);
  }

  // Refines configuration_.mesh as needed, and sets estimate_ and calibration_; see verify_mesh().
  // In single precision, also calibrates NoiseParameters::rounding.
  void verify_and_calibrate();

  // Returns a limit on the relative step error for a mesh that was not generated for a tolerance.
  [[nodiscard]] double compute_error_limit(double stability_limit) const;

  // Combines configuration_, estimate_ and calibration_.
  [[nodiscard]] PilotResult make_result(double error_limit) const;

  const PilotContext& context_;
  const Model& model_;
  const ResolvedSettings& settings_;
  ProblemAnalysis analysis_;
  const PilotTrials trials_;

  SolverConfiguration configuration_;
  ErrorEstimate estimate_;
  Calibration calibration_;
};

}  // namespace plume
