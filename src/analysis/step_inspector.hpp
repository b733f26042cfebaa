// Checks the interior of a trial step of the mesh generator for variation between the knots.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/lanes_number.hpp"
#include "model/model.hpp"

namespace plume {

class StepInspector {
 public:
  /// Writes the states and the delayed states at an offset from the step's end, in steps.
  using PathSampler = std::function<void(double offset, std::span<Lanes> values)>;
  /// Returns a state's derivative times the step, at `offset` steps from the step's end.
  using SlopeSampler = std::function<LanesNumber(double offset, std::size_t state_index)>;

  StepInspector(const Model& model, std::span<const Lanes> inputs);

  [[nodiscard]] bool has_bounds() const { return !model_.system.step_bounds.unresolved.empty(); }
  /// Whether a phase that depends on the states could alias with the knots.
  [[nodiscard]] bool needs_defect() const { return needs_defect_; }

  /// Evaluates Model::system.step_bounds, for get_unresolved_variation() and get_sharpness().
  void evaluate_bounds(double start, double end, const PathSampler& sample_path);
  /// A bound on the part of a state's change that the step can miss. It is never NaN.
  [[nodiscard]] LanesNumber get_unresolved_variation(std::size_t state_index) const;
  [[nodiscard]] const Lanes& get_sharpness() const {
    return bounds_interpreter_[bounds_interpreter_.get_root_count() - 1];
  }

  /// For each state, the step times the residual of its equation at one point between the knots.
  const std::vector<Lanes>& measure_defects(double start, double end,
                                            const PathSampler& sample_path,
                                            const SlopeSampler& sample_slope);

 private:
  const Model& model_;
  std::span<const Lanes> inputs_;
  bool needs_defect_;
  Interpreter bounds_interpreter_, derivative_interpreter_;
  std::vector<Lanes> samples_, defects_;
  double step_length_ = 0;
};

}  // namespace plume
