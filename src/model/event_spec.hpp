// An event with its names resolved and its expressions lowered to graph nodes.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "expression/graph.hpp"

namespace plume {

/// The trigger and the effect of one event.
struct EventSpec {
  /// Triggers at times that are known before the solve.
  struct Schedule {
    /// Strictly ascending, in [Model::start, Model::end). Simultaneous times of different events
    /// compare equal.
    std::vector<double> times;
  };

  /// Triggers when a predicate holds.
  struct Condition {
    NodeId predicate = 0;  ///< A Boolean function of the time, the states and the inputs.
  };

  /// The new value of one state.
  struct Assignment {
    int state_index = 0;  ///< The state to modify.
    NodeId value = 0;     ///< Reads the states just before the event.
  };

  std::string name;                           ///< The key in [events].
  std::variant<Schedule, Condition> trigger;  ///< When the event occurs.
  std::vector<Assignment> resets;             ///< Applied simultaneously; at most one per state.
  bool is_terminal = false;                   ///< Whether the event ends the realisation.
};

}  // namespace plume
