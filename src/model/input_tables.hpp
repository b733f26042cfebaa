// Reads the rows of a problem's tabulated inputs.
#pragma once

#include "model/resolver.hpp"

namespace plume {

// Sets model.system.curves and model.output.origin, the date of time 0. Throws InputError.
void read_inputs(const Problem& problem, Resolver& resolver, Model& model);

}  // namespace plume
