// Estimates the equations' maximum rate, the spectral radius of their Jacobian, along a solution.
#pragma once

#include <span>
#include <vector>

#include "analysis/lanes_number.hpp"
#include "model/model.hpp"

namespace plume {

// Power iteration by finite differences. Each call starts from the previous call's direction.
class RateEstimator {
 public:
  // `scales` are the states' typical magnitudes, which make the iteration independent of their
  // units. `short_delays` have lags so short that they affect stability like undelayed states.
  RateEstimator(const Model& model, std::span<const Lanes> inputs, const std::vector<Lanes>& scales,
                const std::vector<Delay>& short_delays = {});

  // `state` holds the states and the delayed states. Returns 0 in lanes where the equations are not
  // finite.
  LanesNumber estimate_rate(double time, std::span<const Lanes> state);

 private:
  LanesNumber apply_jacobian(double time, std::span<const Lanes> state);

  Interpreter interpreter_;
  std::span<const Lanes> inputs_;
  std::vector<Lanes> scales_, direction_, derivative_, shifted_state_;
  std::vector<std::pair<int, int>> short_delays_;  // (value index, state index)
  bool is_warm_started_ = false;
};

}  // namespace plume
