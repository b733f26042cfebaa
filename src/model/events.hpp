// Doses and stop conditions, as parts of a model.
#pragma once

#include "model/resolver.hpp"

namespace plume {

// Resolves each event of `problem` into an EventSpec, and combines them into model.events. Requires
// model.output.variables and model.system.initial to be set: a dose at model.start modifies the
// latter. Throws InputError.
void add_events(const Problem& problem, Resolver& resolver, Model& model);

}  // namespace plume
