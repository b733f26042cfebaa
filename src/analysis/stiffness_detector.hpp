// Detects when the stiff method would cost less than further explicit steps.
#pragma once

#include <algorithm>
#include <vector>

#include "analysis/lanes_number.hpp"
#include "plume/error.hpp"

namespace plume {

class StiffnessError : public Error {
 public:
  using Error::Error;
};

// Estimates the stiff method's step count from the states' total relative variation, which is
// independent of their rates.
class StiffnessDetector {
 public:
  static constexpr std::int64_t check_interval = 16;  // explicit steps between checks

  StiffnessDetector(std::size_t state_count, std::size_t operation_count)
      : previous_state_(state_count) {
    const auto dimension = static_cast<double>(state_count);
    const double explicit_step_cost = static_cast<double>(operation_count) / 2 + 12 * dimension;
    stiff_step_cost_ = (static_cast<double>(operation_count) * (3 + dimension) +
                        dimension * (50 + dimension * (8 + dimension / 3)) + 100) /
                       explicit_step_cost;
  }

  // Adds the change since the previous call to total_variation_, and returns whether `step_count`
  // explicit steps cost more than the stiff method's estimate. get_state(k) returns state k.
  // `error_scales` are the scales of the step's error test; variation far below them is noise and
  // is ignored.
  template <class StateGetter>
  bool is_stiff_method_cheaper(std::int64_t step_count, StateGetter get_state,
                               const std::vector<Lanes>& peaks,
                               const std::vector<Lanes>& error_scales, const LaneSet& lanes) {
    double max_relative_change = 0;
    for (std::size_t k = 0; k < previous_state_.size(); ++k) {
      const Lanes& current_state = get_state(k);
      for (int lane = 0; lane < interpreter_lane_count; ++lane) {
        const double scale =
            std::max({std::abs(current_state[lane]), std::abs(previous_state_[k][lane]),
                      1e-2 * peaks[k][lane], error_scales[k][lane]});
        if (lanes[lane] && scale > 0)
          max_relative_change =
              std::max(max_relative_change,
                       std::abs(current_state[lane] - previous_state_[k][lane]) / scale);
      }
      previous_state_[k] = current_state;
    }
    total_variation_ += max_relative_change;
    return static_cast<double>(step_count) > stiff_step_cost_ * (400 + 10 * total_variation_);
  }

 private:
  std::vector<Lanes> previous_state_;
  double stiff_step_cost_;  // in explicit steps
  double total_variation_ = 0;
};

}  // namespace plume
