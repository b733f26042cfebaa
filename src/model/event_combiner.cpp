#include "model/event_combiner.hpp"

#include <algorithm>

namespace plume {

void EventCombiner::add_event(const EventSpec& spec) {
  if (spec.is_terminal) {
    add_stop_condition(spec);
  } else {
    add_dose(spec);
  }
}

void EventCombiner::finalise_events() {
  finalise_doses();
  finalise_stop_conditions();
}

void EventCombiner::add_dose(const EventSpec& spec) {
  const std::vector<double>& times = std::get<EventSpec::Schedule>(spec.trigger).times;
  std::vector<int> state_indices;
  std::vector<NodeId> values;
  for (const auto& [state_index, value] : spec.resets) {
    state_indices.push_back(state_index);
    values.push_back(value);
  }
  dose_schedule_.add_event(times, state_indices, values);
  dose_times_.append_range(times);
}

void EventCombiner::add_stop_condition(const EventSpec& spec) {
  stop_predicates_.push_back(std::get<EventSpec::Condition>(spec.trigger).predicate);
  NameList& variables = model_.events.stop_variables;
  variables.arrays.push_back({spec.name, {}, variables.size(), 1});
  variables.elements.push_back(spec.name);
}

void EventCombiner::finalise_doses() {
  Graph& graph = model_.graph;
  const std::vector<NodeId> dosed_states = dose_schedule_.build_states(model_.get_state_count());
  if (std::erase(dose_times_, model_.start) > 0)
    model_.system.initial = graph.substitute_leaves(dosed_states, graph.make_constant(model_.start),
                                                    model_.system.initial);
  if (dose_times_.empty()) return;
  std::ranges::sort(dose_times_);
  model_.events.dose_times.assign(dose_times_.begin(), std::ranges::unique(dose_times_).begin());
  model_.events.dosed_states = dosed_states;
}

void EventCombiner::finalise_stop_conditions() {
  if (stop_predicates_.empty()) return;
  Graph& graph = model_.graph;
  model_.events.stop_condition_count = static_cast<int>(stop_predicates_.size());
  NodeId stop_index = graph.make_constant(0);
  for (int i = model_.events.stop_condition_count; i > 0; --i)
    stop_index =
        graph.apply_op(Op::select, stop_predicates_[i - 1], graph.make_constant(i), stop_index);
  model_.events.stop_index = {stop_index};
}

}  // namespace plume
