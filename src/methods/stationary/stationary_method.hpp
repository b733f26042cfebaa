// The sequential Gaussian-process solver, with the squared-exponential or the uniform prior.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

const SolverMethod& get_stationary_method();

}  // namespace plume
