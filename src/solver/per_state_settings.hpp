#pragma once

#include "model/model.hpp"
#include "plume/settings.hpp"

namespace plume {

// The per-state settings of the stationary priors. NaN selects the calibrated alpha, or the common
// length scale.
struct PerStateSettings {
  std::vector<double> alpha, length_scale;

  // Throws InputError if `settings` names a variable that is not a state.
  PerStateSettings(const Model& model, const Settings& settings);
};

}  // namespace plume
