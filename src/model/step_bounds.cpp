#include "model/step_bounds.hpp"

#include <algorithm>

#include "expression/enclosure.hpp"
#include "model/model.hpp"

namespace plume {
namespace {

std::optional<ControlPoints> get_step_path(Model& model, const Node& leaf) {
  Graph& graph = model.graph;
  const auto get_state = [&](int index) { return Term{&graph, graph.make_state(index)}; };
  if (leaf.op == Op::time)
    return make_linear_control_points({&graph, graph.make_step_start()},
                                      {&graph, graph.make_time()});
  if (const auto& space = model.pde) {
    if (leaf.index >= space->field_count) return std::nullopt;
    return make_linear_control_points(get_state(space->get_previous_state(leaf.index)),
                                      get_state(leaf.index));
  }
  const auto get_sample = [&](int j) {
    return get_state(j * model.get_extended_state_count() + leaf.index);
  };
  return fit_control_points({get_sample(0), get_sample(1), get_sample(2), get_sample(3)});
}

// Builds a test of the stop condition over a box: states 0 to n - 1 are the lower bounds and states
// n to 2n - 1 the upper bounds. Returns the constant 1 if a range could be infinite or undefined.
NodeId build_box_test(Model& model, EnclosureOptions options) {
  Graph& graph = model.graph;
  const bool is_bounded =
      std::ranges::none_of(graph.find_reachable_nodes(model.events.stop_index), [&](NodeId id) {
        const Node& node = graph[id];
        const bool is_always_finite = node.op <= Op::materialise || node.op == Op::fabs ||
                                      (node.op >= Op::add && node.op < Op::divide) ||
                                      node.op >= Op::minimum;
        return node.is_partial || (!is_always_finite &&
                                   (node.dependencies & (state_dependency | time_dependency)) != 0);
      });
  if (!is_bounded) return graph.make_constant(1);
  options.is_box = true;
  options.get_leaf_path = [&](const Node& leaf) {
    if (leaf.op == Op::time) return get_step_path(model, leaf);
    return std::optional(make_linear_control_points(
        {&graph, graph.make_state(leaf.index)},
        {&graph, graph.make_state(model.get_state_count() + leaf.index)}));
  };
  return compute_enclosure(graph, model.events.stop_index, options).ranges.front().high.id;
}

}  // namespace

StepBounds build_step_bounds(Model& model) {
  Graph& graph = model.graph;
  EnclosureOptions options{[&](const Node& leaf) { return get_step_path(model, leaf); },
                           model.system.curves, model.delays.history_end_switches};
  Enclosure derivatives = compute_enclosure(graph, model.system.derivatives, options);
  StepBounds bounds{std::move(derivatives.unresolved), derivatives.sharpness,
                    derivatives.has_member_features, derivatives.has_hidden_member_features};

  options.needs_ranges = true;
  for (const Interval& range : compute_enclosure(graph, model.events.stop_index, options).ranges)
    bounds.may_stop = {range.high.id, build_box_test(model, options)};

  std::vector<NodeId> switches = model.system.switches;
  for (NodeId& id : switches) {
    if ((graph[id].dependencies & state_dependency) != 0) id = graph.make_constant(0);
  }
  for (const Interval& range : compute_enclosure(graph, switches, options).ranges)
    bounds.may_switch.push_back((range.low < range.high).id);
  return bounds;
}

}  // namespace plume
