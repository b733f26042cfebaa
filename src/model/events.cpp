#include "model/events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "model/event_combiner.hpp"
#include "model/event_spec.hpp"

namespace plume {
namespace {

bool is_boolean_expression(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto [a, b, c] = node.operands;
  switch (node.op) {
    case Op::less:
    case Op::less_equal:
      return true;
    case Op::constant:
      return node.value == 0 || node.value == 1;
    case Op::select:
      return is_boolean_expression(graph, b) && is_boolean_expression(graph, c);
    case Op::equal:
      return (node.dependencies & (time_dependency | state_dependency)) == 0 ||
             is_boolean_expression(graph, a);
    default:
      return node.op == Op::add && node.is_partial &&
             is_boolean_expression(graph, a);  // see Graph::apply_op
  }
}

class EventResolver {
 public:
  EventResolver(Resolver& resolver, Model& model)
      : resolver_(resolver),
        model_(model),
        graph_(model.graph),
        time_tolerance_(1e-12 * model.get_max_time()) {}

  EventSpec resolve_event(const Event& event) {
    return event.stop_condition.text.empty() ? resolve_dose(event) : resolve_stop_condition(event);
  }

 private:
  EventSpec resolve_dose(const Event& event) {
    if (model_.end < model_.start)
      throw_input_error(
          event.location,
          fmt::format("the dose {} requires time.span with start <= end, not [{}, {}]",
                      quote_text(event.name), model_.start, model_.end));
    std::vector<double> times = resolve_dose_times(event);
    dose_count_ += std::ssize(times);
    if (dose_count_ > limits::max_doses)
      throw_input_error(event.location,
                        fmt::format("the events schedule more than {} doses", limits::max_doses));
    std::vector<EventSpec::Assignment> resets;
    std::set<int> modified_states;
    for (const auto* entries : {&event.increments, &event.assignments}) {
      for (const auto& [state, node] : resolver_.resolve_doses(*entries)) {
        reject_delayed_states(node, event);
        if (!modified_states.insert(state).second)
          throw_input_error(event.location, fmt::format("{} is in both add and set",
                                                        model_.output.variables.elements[state]));
        const NodeId value = entries == &event.increments
                                 ? graph_.apply_op(Op::add, graph_.make_state(state), node)
                                 : node;
        resets.push_back({.state_index = state, .value = value});
      }
    }
    return {.name = event.name,
            .trigger = EventSpec::Schedule{std::move(times)},
            .resets = std::move(resets)};
  }

  EventSpec resolve_stop_condition(const Event& event) {
    resolver_.check_name_available(event.name, event.location);
    const std::string subject = "the stop condition " + event.name;
    const NodeId condition = resolver_.resolve_expression(event.stop_condition, subject);
    reject_delayed_states(condition, event);
    if (!is_boolean_expression(graph_, condition)) {
      throw_input_error(event.stop_condition.location,
                        subject + " must be an inequality, as in \"x < 0\"");
    }
    return {.name = event.name, .trigger = EventSpec::Condition{condition}, .is_terminal = true};
  }

  void reject_delayed_states(NodeId root, const Event& event) const {
    for (const NodeId id : graph_.find_reachable_nodes({&root, 1})) {
      if (graph_[id].op == Op::state && graph_[id].index >= model_.get_state_count())
        throw_input_error(event.location, fmt::format("the event {} cannot use a delayed state",
                                                      quote_text(event.name)));
    }
  }

  std::vector<double> generate_periodic_times(const Event& event) {
    const auto resolve_optional_constant = [&](const Formula& formula, double default_value) {
      return formula.text.empty()
                 ? default_value
                 : resolver_.resolve_constant(formula, "the times of " + event.name);
    };
    const double period = resolve_optional_constant(event.period, 0);
    const double first_time = resolve_optional_constant(event.start_time, model_.start);
    const double max_count = resolve_optional_constant(event.max_dose_count, HUGE_VAL);
    if (period <= 0)
      throw_input_error(event.period.location,
                        fmt::format("every must be positive, not {}", period));
    if (max_count < 0 || max_count != std::floor(max_count))
      throw_input_error(event.max_dose_count.location,
                        fmt::format("count must be a non-negative integer, not {}", max_count));
    const double last_time =
        std::min(resolve_optional_constant(event.end_time, model_.end), model_.end);
    const double dose_count =
        std::min(max_count, std::floor((last_time + time_tolerance_ - first_time) / period) + 1);
    if (dose_count > limits::max_breakpoints)
      throw_input_error(event.location, fmt::format("{} occurs more than {} times", event.name,
                                                    limits::max_breakpoints));
    std::vector<double> times;
    for (int i = 0; i < dose_count; ++i) times.push_back(first_time + i * period);
    return times;
  }

  // Times within time_tolerance_ of each other are merged into one value, across all events.
  std::vector<double> resolve_dose_times(const Event& event) {
    std::vector<double> requested_times =
        event.times.empty() ? generate_periodic_times(event) : std::vector<double>();
    for (const Formula& formula : event.times) {
      if (const Curve* curve = resolver_.find_curve(std::string(trim_whitespace(formula.text)))) {
        requested_times.insert(requested_times.end(), curve->get_times().begin(),
                               curve->get_times().end());
      } else {
        requested_times.push_back(
            resolver_.resolve_constant(formula, "the times of " + event.name));
      }
    }
    std::ranges::sort(requested_times);
    std::vector<double> times;
    for (double time : requested_times) {
      if (time < model_.start - time_tolerance_)
        throw_input_error(event.location,
                          fmt::format("{} is scheduled at {}, before time.span starts at {}",
                                      event.name, time, model_.start));
      if (time <= model_.start + time_tolerance_) {
        time = model_.start;
      } else if (time >= model_.end - time_tolerance_) {
        break;
      }
      const auto nearest_time = all_times_.lower_bound(time - time_tolerance_);
      if (nearest_time != all_times_.end() && *nearest_time <= time + time_tolerance_)
        time = *nearest_time;
      if (!times.empty() && times.back() == time)
        throw_input_error(event.location,
                          fmt::format("{} is scheduled twice at {}", event.name, time));
      times.push_back(time);
      all_times_.insert(time);
    }
    return times;
  }

  Resolver& resolver_;
  const Model& model_;
  Graph& graph_;
  double time_tolerance_;
  std::int64_t dose_count_ = 0;
  std::set<double> all_times_;
};

}  // namespace

void add_events(const Problem& problem, Resolver& resolver, Model& model) {
  if (std::ssize(problem.events) > limits::max_events)
    throw_input_error(
        problem.events.back().location,
        fmt::format("there are more than {} events; use one event with a list of times",
                    limits::max_events));
  EventResolver event_resolver(resolver, model);
  EventCombiner combiner(model);
  for (const Event& event : problem.events) combiner.add_event(event_resolver.resolve_event(event));
  combiner.finalise_events();
}

}  // namespace plume
