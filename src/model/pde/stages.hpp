#pragma once

#include "model/model.hpp"

namespace plume {

// Extracts the linear part of each field's equation, and splits the remainder, the initial values
// and the variables into the stages of model.pde. Returns a node that is true in the members
// whose linear part is well-posed. Throws InputError for unsupported operations.
NodeId make_stages(const Problem& problem, Model& model);

}  // namespace plume
