// Converts a problem with [space] to a model. Both functions throw InputError.
#pragma once

#include "model/resolver.hpp"

namespace plume {

// Sets model.pde, with each grid interval divided into `refinement_factor` intervals.
void read_space(const Problem& problem, Resolver& resolver, Model& model, int refinement_factor);

// Assigns the axes to the variables and builds the stages. The equations, initial values and
// outputs must already be graph nodes.
void add_fields(const Problem& problem, Resolver& resolver, Model& model);

}  // namespace plume
