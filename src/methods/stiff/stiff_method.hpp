// Rodas, with adaptive steps per realisation.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

const SolverMethod& get_stiff_method();

}  // namespace plume
