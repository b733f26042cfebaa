// The published solver's covariance recursion on a mesh of unit steps. The gains converge to a
// steady state, so one short recursion is valid for a mesh of any length.
//
// Knots count from 0, and cell j is the step from knot j - 1 to knot j.
#pragma once

#include <span>
#include <vector>

#include "device/device.hpp"
#include "methods/stationary/prior.hpp"

namespace plume {

class Gains {
 public:
  // Returns one Gains per entry of `length_scales`, from one batched recursion on `device`.
  static std::vector<Gains> build_batch(Device& device, Method method,
                                        std::span<const double> length_scales);

  [[nodiscard]] const Prior& get_prior() const { return prior_; }
  // An innovation affects the derivatives at the next get_bandwidth() knots, and the cells at the
  // previous get_lookback() knots. The gains are constant from index get_steady_index() on.
  [[nodiscard]] int get_bandwidth() const { return bandwidth_; }
  [[nodiscard]] int get_lookback() const { return lookback_; }
  [[nodiscard]] int get_steady_index() const { return steady_index_; }

  // The variance of a knot's innovation.
  [[nodiscard]] double get_variance(std::int64_t knot) const {
    return variances_[get_row_index(knot)];
  }
  // The effect of the innovation at `knot` on the derivative at knot + knot_offset, where
  // `knot_offset` is from 1 to get_bandwidth().
  [[nodiscard]] double get_derivative_gain(std::int64_t knot, int knot_offset) const {
    return derivative_gains_[get_row_index(knot) * bandwidth_ + knot_offset - 1];
  }
  // The effect of the innovation at `knot` on the state's increment over `cell`.
  [[nodiscard]] double get_cell_gain(std::int64_t knot, std::int64_t cell) const {
    const std::int64_t offset = knot - cell + bandwidth_ + 1;
    return knot < 0 || offset < 0 || offset >= get_cell_width()
               ? 0
               : cell_gains_[get_row_index(cell) * get_cell_width() + offset];
  }
  // A knot's innovation when the derivative is 1 everywhere.
  [[nodiscard]] double get_unit_innovation(std::int64_t knot) const {
    return unit_innovations_[get_row_index(knot)];
  }

  // The effects of the innovations at consecutive knots on one increment of the state.
  struct InnovationEffects {
    std::int64_t first_knot = 0;
    std::vector<double> values;

    [[nodiscard]] std::int64_t get_end_knot() const { return first_knot + std::ssize(values); }
  };
  // The effects on the increment over [start_position, end_position], on a mesh of `step_count`
  // steps.
  [[nodiscard]] InnovationEffects compute_interval_effects(double start_position,
                                                           double end_position,
                                                           std::int64_t step_count) const;

 private:
  class CovarianceRecursion;

  explicit Gains(const Prior& prior) : prior_(prior), bandwidth_(prior.get_bandwidth()) {}
  [[nodiscard]] std::int64_t get_row_index(std::int64_t index) const {
    return std::min<std::int64_t>(index, steady_index_);
  }
  [[nodiscard]] std::int64_t get_cell_width() const { return bandwidth_ + 2 + lookback_; }
  // Converts covariances with the derivatives at consecutive knots into covariances with their
  // innovations, in place.
  void whiten_covariances(InnovationEffects& covariances) const;

  Prior prior_;
  int bandwidth_;
  int lookback_ = 0;
  int steady_index_ = 0;
  std::vector<double> variances_, derivative_gains_, cell_gains_, unit_innovations_;
};

}  // namespace plume
