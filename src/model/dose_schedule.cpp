#include "model/dose_schedule.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace plume {
namespace {

// Above this batch count, time searches are materialised, so that they compile to one loop.
constexpr std::size_t max_inlined_searches = 8;

}  // namespace

void DoseSchedule::add_event(std::span<const double> times, const std::vector<int>& state_indices,
                             const std::vector<NodeId>& values) {
  Signature signature{.state_indices = state_indices};
  std::vector<double>& constants = constants_.emplace_back();
  std::unordered_map<NodeId, std::int32_t> operation_indices;
  const auto encode_operand = [&](NodeId id) {
    if (graph_[id].op != Op::constant) return operation_indices.at(id);
    constants.push_back(graph_[id].value);
    return -static_cast<std::int32_t>(constants.size());
  };
  for (const NodeId id : graph_.find_reachable_nodes(values)) {
    const Node& node = graph_[id];
    if (node.op == Op::constant) continue;
    Signature::Operation operation{node.op, node.index, node.is_partial, {}};
    std::ranges::transform(node.get_operands(), operation.operands.begin(), encode_operand);
    operation_indices[id] = static_cast<std::int32_t>(signature.operations.size());
    signature.operations.push_back(operation);
  }
  for (const NodeId value : values) signature.roots.push_back(encode_operand(value));

  auto& [stored_signature, indices] = *batch_indices_.try_emplace(std::move(signature)).first;
  const std::size_t event_index = constants_.size() - 1;
  for (const double time : times) {
    std::size_t& first_free_index = first_free_batch_[time];
    auto batch_index = std::ranges::lower_bound(indices, first_free_index);
    if (batch_index == indices.end()) {
      batch_index = indices.insert(batch_index, batches_.size());
      batches_.push_back({&stored_signature});
    }
    Batch& batch = batches_[*batch_index];
    if (batch.events.empty() || batch.events.back() != event_index)
      batch.events.push_back(event_index);
    batch.doses.emplace_back(time, batch.events.size() - 1);
    first_free_index = *batch_index + 1;
  }
}

void DoseSchedule::apply_batch(Batch& batch, std::vector<NodeId>& states) {
  // Piece 0 lies before the first dose, and piece i + 1 starts at dose i.
  std::ranges::sort(batch.doses);
  std::vector<double> times = {-HUGE_VAL};
  std::vector<double> event_indices = {0};
  times.append_range(batch.doses | std::views::keys);
  event_indices.append_range(batch.doses | std::views::values);
  const NodeId piece =
      graph_.make_piece(graph_.add_knots(std::span(times).subspan(1)), graph_.make_time());
  const auto look_up_column = [&](const std::vector<double>& column, NodeId row) {
    return graph_.make_entry(graph_.add_column(column), row, /*is_partial=*/false);
  };
  const auto materialise_node = [&](NodeId id) {
    return batches_.size() > max_inlined_searches ? graph_.apply_op(Op::materialise, id) : id;
  };
  const NodeId is_due = materialise_node(
      graph_.apply_op(Op::equal, graph_.make_time(), look_up_column(times, piece)));
  const NodeId event_index = batch.events.size() > 1 ? look_up_column(event_indices, piece) : 0;

  std::vector<NodeId> nodes;
  const auto decode_operand = [&](std::int32_t operand) {
    if (operand >= 0) return nodes[operand];
    std::vector<double> column;
    for (const std::size_t event : batch.events) column.push_back(constants_[event][-1 - operand]);
    const bool is_uniform = std::ranges::count(column, column.front()) == std::ssize(column);
    return is_uniform ? graph_.make_constant(column.front())
                      : materialise_node(look_up_column(column, event_index));
  };
  for (const auto& [op, index, is_partial, encoded_operands] : batch.signature->operations) {
    std::array<NodeId, 3> operands{};
    for (int i = 0; i < get_arity(op); ++i) operands[i] = decode_operand(encoded_operands[i]);
    if (op == Op::state) {
      nodes.push_back(states[index]);
    } else if (get_arity(op) == 0) {
      nodes.push_back(op == Op::time ? graph_.make_time() : graph_.make_input(index));
    } else {
      nodes.push_back(graph_.clone_with_operands(
          {.op = op, .index = index, .is_partial = is_partial}, operands));
    }
  }
  for (const auto& [state, root] :
       std::views::zip(batch.signature->state_indices, batch.signature->roots))
    states[state] = graph_.apply_op(Op::select, is_due, decode_operand(root), states[state]);
}

std::vector<NodeId> DoseSchedule::build_states(int state_count) {
  std::vector<NodeId> states;
  for (int state = 0; state < state_count; ++state) states.push_back(graph_.make_state(state));
  for (Batch& batch : batches_) apply_batch(batch, states);
  return states;
}

}  // namespace plume
