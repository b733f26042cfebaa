#include "expression/interpreter.hpp"

#include <algorithm>

#include "base/lanes.hpp"
#include "core/vectorised.hpp"
#include "expression/lane_functions.hpp"

namespace plume {

Interpreter::Interpreter(const Graph& graph, std::span<const NodeId> roots)
    : tables_(graph.get_tables()) {
  const std::vector<NodeId> node_order = graph.find_reachable_nodes(roots);
  const auto find_index = [&](NodeId id) {
    return std::ranges::lower_bound(node_order, id) - node_order.begin();
  };
  std::vector<int> use_counts(node_order.size());
  for (const NodeId root : roots) ++use_counts[find_index(root)];
  for (const NodeId id : node_order) {
    for (const NodeId operand : graph[id].get_operands()) ++use_counts[find_index(operand)];
  }

  // A slot is reused after its last use, so that the slots of a large system fit in the cache.
  std::vector<std::int32_t> node_slots(node_order.size());
  std::vector<std::int32_t> free_slots;
  for (std::size_t i = 0; i < node_order.size(); ++i) {
    const Node& node = graph[node_order[i]];
    if (node.op == Op::constant || free_slots.empty()) {
      node_slots[i] = static_cast<std::int32_t>(slots_.size());
      slots_.emplace_back().fill(node.value);
      if (node.op == Op::constant) continue;
    } else {
      node_slots[i] = free_slots.back();
      free_slots.pop_back();
    }
    std::array<std::int32_t, 3> operands = {node.index, 0, 0};
    for (int k = 0; k < get_arity(node.op); ++k) {
      const auto operand_index = find_index(node.operands[k]);
      operands[k] = node_slots[operand_index];
      if (--use_counts[operand_index] == 0 && graph[node_order[operand_index]].op != Op::constant) {
        free_slots.push_back(node_slots[operand_index]);
      }
    }
    if (node.op == Op::piece || node.op == Op::entry) operands[1] = node.index;
    instructions_.push_back(
        {node.op, node.dependencies == time_dependency, node_slots[i], operands[0], operands[1],
         operands[2],
         node.dependencies == time_dependency ? nullptr : find_lane_function(node.op)});
  }
  for (const NodeId root : roots) root_slots_.push_back(node_slots[find_index(root)]);
}

void Interpreter::look_up_table(const Instruction& instruction) {
  const double* table = tables_->data() + instruction.b;
  Lanes& result = slots_[instruction.result];
  for (int lane = 0; lane < (instruction.is_uniform ? 1 : interpreter_lane_count); ++lane) {
    const double argument = slots_[instruction.a][lane];
    result[lane] = instruction.op == Op::piece ? kernel::find_interval(table, argument)
                                               : kernel::get_entry(table, argument);
  }
  if (instruction.is_uniform) result.fill(result[0]);
}

PLUME_VECTORISED void Interpreter::evaluate_roots(double time, std::span<const Lanes> states,
                                                  std::span<const Lanes> inputs,
                                                  double step_start) {
  for (const Instruction& instruction : instructions_) {
    Lanes& result = slots_[instruction.result];
    if (instruction.op == Op::time) {
      result.fill(instruction.a == 0 ? time : step_start);
    } else if (instruction.op == Op::state) {
      result = states[instruction.a];
    } else if (instruction.op == Op::input) {
      result = inputs[instruction.a];
    } else if (instruction.op == Op::piece || instruction.op == Op::entry) {
      look_up_table(instruction);
    } else if (instruction.lane_function != nullptr) {
      instruction.lane_function(slots_[instruction.a], slots_[instruction.b], result);
    } else {
      const Lanes& a = slots_[instruction.a];
      const Lanes& b = slots_[instruction.b];
      const Lanes& c = slots_[instruction.c];
      dispatch_op(instruction.op, [&](auto function) {
        if (instruction.is_uniform) return result.fill(function(a[0], b[0], c[0]));
#pragma omp simd
        for (int lane = 0; lane < interpreter_lane_count; ++lane)
          result[lane] = function(a[lane], b[lane], c[lane]);
      });
    }
  }
}

}  // namespace plume
