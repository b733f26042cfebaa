// Maps a Method to its implementation, and checks which models it supports.
#pragma once

#include "solver/solver_method.hpp"

namespace plume {

// `method` must support `model`. Method::automatic maps to the integrated-Wiener method.
const SolverMethod& get_solver_method(Method method, const Model& model);

bool supports_model(Method method, const Model& model);

// Throws InputError, with the unsupported feature, unless supports_model() holds.
void validate_model(Method method, const Model& model);

}  // namespace plume
