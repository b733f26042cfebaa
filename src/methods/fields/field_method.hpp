// The integrated-Wiener method for fields, with exponential steps.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

const SolverMethod& get_field_method();

}  // namespace plume
