// The expressions with which solvers bound the equations' variation between two knots.
#pragma once

#include <vector>

#include "expression/graph.hpp"

namespace plume {

struct Model;

/// All are functions of Graph::make_step_start(), Graph::make_time() and samples of the states:
/// state index j * Model::get_extended_state_count() + i is extended state i at j/3 of the step.
/// For fields, index Space::get_previous_state(i) is field i at the start of the step.
struct StepBounds {
  /// For each state, a bound on the variation of its derivative that samples can miss. Empty if the
  /// equations have no operation that can hide a feature.
  std::vector<NodeId> unresolved;
  /// See Enclosure.
  NodeId sharpness = 0;
  bool has_member_features = false, has_hidden_member_features = false;

  /// Two nodes, each nonzero if a stop condition may hold within the step. The second is cheaper,
  /// and its states are lower bounds followed by upper bounds. Empty without stop conditions.
  std::vector<NodeId> may_stop;
  /// For each of OdeSystem::switches: nonzero if it is independent of the states and may change.
  std::vector<NodeId> may_switch;
};

/// Adds the expressions to the model's graph.
StepBounds build_step_bounds(Model& model);

}  // namespace plume
