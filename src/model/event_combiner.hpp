// Combines EventSpecs into Model::events.
#pragma once

#include <vector>

#include "model/dose_schedule.hpp"
#include "model/event_spec.hpp"
#include "model/model.hpp"

namespace plume {

class EventCombiner {
 public:
  explicit EventCombiner(Model& model) : model_(model), dose_schedule_(model.graph) {}

  /// Adds an event. Simultaneous events take effect in the order of these calls.
  /// @param spec Either a dose (a Schedule, not terminal) or a stop condition (a Condition,
  ///   terminal, without resets).
  void add_event(const EventSpec& spec);

  /// Completes Model::events, and applies the doses at Model::start to OdeSystem::initial. Call
  /// once, after the last add_event().
  void finalise_events();

 private:
  void add_dose(const EventSpec& spec);
  void add_stop_condition(const EventSpec& spec);
  void finalise_doses();
  void finalise_stop_conditions();

  Model& model_;
  DoseSchedule dose_schedule_;
  std::vector<double> dose_times_;  // unsorted, with duplicates
  std::vector<NodeId> stop_predicates_;
};

}  // namespace plume
