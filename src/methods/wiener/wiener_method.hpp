// The integrated-Wiener method, on a shared mesh.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

const SolverMethod& get_wiener_method();

}  // namespace plume
