// Builds the ObservationModel: data rows, boundary conditions and each column's distribution.
#pragma once

#include "model/resolver.hpp"

namespace plume {

// Sets the rows, columns and terms of model.observations. Throws InputError.
void read_observation_model(const Problem& problem, Resolver& resolver, Model& model);

// Sets the prior and likelihood nodes of model.observations; call after all delays are resolved.
// `extended_states` has a node for each extended state. Throws InputError.
void add_posterior(Model& model, const std::vector<NodeId>& extended_states);

}  // namespace plume
