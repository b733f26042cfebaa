#pragma once

#include <span>
#include <vector>

#include "expression/interpreter.hpp"
#include "model/model.hpp"

namespace plume {

// Returns the variables at the saved times for the first lane of `inputs`. Uses the Dormand-Prince
// Runge-Kutta pair, and Radau IIA once that exceeds its step limit; neither shares
// stepping code with Plume's methods. Values after a failure or a stop condition are NaN.
std::vector<double> solve_reference(const Model& model, std::span<const Lanes> inputs);

}  // namespace plume
