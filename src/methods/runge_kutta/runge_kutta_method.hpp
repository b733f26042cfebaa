// DOP853, with adaptive steps per realisation.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

const SolverMethod& get_runge_kutta_method();

}  // namespace plume
