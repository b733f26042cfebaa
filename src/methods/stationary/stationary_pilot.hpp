// Selects the step count and the length scale of a stationary prior, and calibrates alpha.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

PilotResult run_stationary_pilot(const PilotContext& context);

}  // namespace plume
