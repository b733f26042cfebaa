#include "expression/graph.hpp"

#include <algorithm>
#include <bit>
#include <boost/container_hash/hash.hpp>
#include <cmath>
#include <queue>

#include "base/lanes.hpp"

namespace plume {

std::size_t Graph::NodeHashEqual::operator()(const Node& node) const {
  std::size_t hash = boost::hash_range(node.operands.begin(), node.operands.end());
  boost::hash_combine(hash, static_cast<int>(node.op));
  boost::hash_combine(hash, node.index);
  boost::hash_combine(hash, std::bit_cast<std::uint64_t>(node.value));
  return hash;
}

bool Graph::NodeHashEqual::operator()(const Node& a, const Node& b) const {
  return a.op == b.op && a.operands == b.operands && a.index == b.index &&
         std::bit_cast<std::uint64_t>(a.value) == std::bit_cast<std::uint64_t>(b.value);
}

NodeId Graph::intern_node(const Node& node) {
  const auto [entry, is_new] = ids_.try_emplace(node, static_cast<NodeId>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

NodeId Graph::make_constant(double value) { return intern_node({.value = value}); }
NodeId Graph::make_time() { return intern_node({.op = Op::time, .dependencies = time_dependency}); }
NodeId Graph::make_step_start() {
  return intern_node({.op = Op::time, .dependencies = time_dependency, .index = 1});
}
NodeId Graph::make_state(int index) {
  return intern_node({.op = Op::state, .dependencies = state_dependency, .index = index});
}
NodeId Graph::make_input(int index) {
  return intern_node({.op = Op::input, .dependencies = input_dependency, .index = index});
}

NodeId Graph::apply_op(Op op, NodeId a, NodeId b, NodeId c) {
  Node node{.op = op, .operands = {a, b, c}};
  for (const NodeId operand : node.get_operands()) {
    node.dependencies |= nodes_[operand].dependencies;
    node.is_partial |= nodes_[operand].is_partial;
  }
  if (op == Op::select && nodes_[a].dependencies == 0) return nodes_[a].value != 0 ? b : c;
  if (node.dependencies == 0) {
    return make_constant(dispatch_op(op, [&](auto function) {
      return function(nodes_[a].value, nodes_[b].value, nodes_[c].value);
    }));
  }
  if (op == Op::pow && nodes_[b].dependencies == 0) {
    const double exponent = nodes_[b].value;
    if (std::abs(exponent) <= 64 && 2 * exponent == std::round(2 * exponent)) {
      return expand_power(a, exponent);
    }
  }
  // A division costs about ten multiplications, and a time-invariant divisor is inverted once.
  // State-independent divisions stay exact, so that floor(t/49) changes at the correct time.
  if (op == Op::divide && (nodes_[a].dependencies & state_dependency) != 0 &&
      (nodes_[b].dependencies & (state_dependency | time_dependency)) == 0) {
    return apply_op(Op::multiply, a, apply_op(Op::divide, make_constant(1), b));
  }
  // Propagate the NaN of an out-of-range table lookup, which a comparison would discard.
  NodeId result = intern_node(node);
  for (const NodeId operand : node.get_operands().first(op == Op::select ? 1 : get_arity(op))) {
    if (op > Op::divide && nodes_[operand].is_partial)
      result = apply_op(Op::add, result, apply_op(Op::multiply, operand, make_constant(0)));
  }
  return result;
}

NodeId Graph::make_spatial(int operation, NodeId operand) {
  return intern_node({Op::spatial,
                      static_cast<std::uint8_t>(nodes_[operand].dependencies | state_dependency),
                      {operand},
                      operation});
}

NodeId Graph::clone_with_operands(Node node, const std::array<NodeId, 3>& operands) {
  const auto [a, b, c] = operands;
  if (node.op == Op::spatial) return make_spatial(node.index, a);
  if (node.op == Op::piece) return make_piece(node.index, a);
  return node.op == Op::entry ? make_entry(node.index, a, node.is_partial)
                              : apply_op(node.op, a, b, c);
}

int Graph::add_knots(std::span<const double> knots) {
  tables_->push_back(static_cast<double>(knots.size()));
  return add_column(knots) - 1;
}

int Graph::add_column(std::span<const double> values) {
  tables_->insert(tables_->end(), values.begin(), values.end());
  return static_cast<int>(tables_->size() - values.size());
}

NodeId Graph::make_piece(int knots_offset, NodeId argument) {
  const Node& operand = nodes_[argument];
  if (operand.dependencies == 0)
    return make_constant(kernel::find_interval(&(*tables_)[knots_offset], operand.value));
  return intern_node({Op::piece, operand.dependencies, {argument}, knots_offset});
}

NodeId Graph::make_entry(int column_offset, NodeId piece, bool is_partial) {
  const Node& operand = nodes_[piece];
  if (operand.dependencies == 0)
    return make_constant(kernel::get_entry(&(*tables_)[column_offset], operand.value));
  return intern_node({Op::entry, operand.dependencies, {piece}, column_offset, 0, is_partial});
}

std::vector<NodeId> Graph::substitute_leaves(std::span<const NodeId> roots, NodeId time,
                                             std::span<const NodeId> states) {
  return rewrite_nodes(roots, [&](NodeId id) {
    const Node& node = nodes_[id];
    return node.op == Op::state ? states[node.index] : (node.op == Op::time ? time : id);
  });
}

std::vector<NodeId> Graph::rewrite_nodes(std::span<const NodeId> roots,
                                         const std::function<NodeId(NodeId)>& get_replacement) {
  std::unordered_map<NodeId, NodeId> replacements;
  for (const NodeId id : find_reachable_nodes(roots)) {
    const Node node = nodes_[id];
    std::array<NodeId, 3> new_operands{};
    for (int i = 0; i < get_arity(node.op); ++i)
      new_operands[i] = replacements.at(node.operands[i]);
    NodeId& replacement = replacements[id] = get_replacement(id);
    if (replacement != id || new_operands == node.operands) continue;
    replacement = clone_with_operands(node, new_operands);
  }
  std::vector<NodeId> result;
  for (const NodeId root : roots) result.push_back(replacements.at(root));
  return result;
}

std::optional<NodeId> Graph::extract_lag(NodeId time) {
  const auto is_time_invariant = [&](NodeId id) {
    return (nodes_[id].dependencies & ~input_dependency) == 0;
  };
  NodeId lag = make_constant(0);
  while (nodes_[time].op != Op::time) {
    const Op op = nodes_[time].op;
    auto [varying_operand, shift, unused_operand] = nodes_[time].operands;
    if (op == Op::add && is_time_invariant(varying_operand)) std::swap(varying_operand, shift);
    if ((op != Op::add && op != Op::subtract) || !is_time_invariant(shift)) return std::nullopt;
    const bool is_first_shift = op == Op::subtract && lag == make_constant(0);
    lag = is_first_shift ? shift : apply_op(op == Op::add ? Op::subtract : Op::add, lag, shift);
    time = varying_operand;
  }
  return lag;
}

// Expands an integer or half-integer `exponent` by repeated squaring.
NodeId Graph::expand_power(NodeId base, double exponent) {
  if (exponent < 0) return apply_op(Op::divide, make_constant(1), expand_power(base, -exponent));
  if (exponent == 0) return make_constant(1);
  if (exponent == 0.5) return apply_op(Op::sqrt, base);
  if (exponent == 1) return base;
  if (std::fmod(exponent, 2) == 0) {
    const NodeId half_power = expand_power(base, exponent / 2);
    return apply_op(Op::multiply, half_power, half_power);
  }
  const double remainder_exponent = exponent == std::floor(exponent) ? 1 : 0.5;
  return apply_op(Op::multiply, expand_power(base, exponent - remainder_exponent),
                  expand_power(base, remainder_exponent));
}

NodeId Graph::build_sum(std::vector<NodeId> terms) {
  constexpr std::size_t fan_in = 8;
  if (terms.empty()) return make_constant(0);
  while (terms.size() > 1) {
    std::vector<NodeId> partial_sums;
    for (std::size_t first_index = 0; first_index < terms.size(); first_index += fan_in) {
      NodeId partial_sum = terms[first_index];
      for (std::size_t i = first_index + 1; i < std::min(first_index + fan_in, terms.size()); ++i) {
        partial_sum = apply_op(Op::add, partial_sum, terms[i]);
      }
      partial_sums.push_back(terms.size() > fan_in ? apply_op(Op::materialise, partial_sum)
                                                   : partial_sum);
    }
    terms = std::move(partial_sums);
  }
  return terms.front();
}

std::vector<NodeId> Graph::build_term_magnitudes(std::span<const NodeId> roots) {
  std::vector<NodeId> magnitudes(nodes_.size());
  for (const NodeId id : find_reachable_nodes(roots)) {
    const Node node = nodes_[id];
    const auto [a, b, c] = node.operands;
    switch (node.op) {
      case Op::add:
      case Op::subtract:
        magnitudes[id] = apply_op(Op::add, magnitudes[a], magnitudes[b]);
        break;
      case Op::multiply:
        magnitudes[id] = apply_op(Op::multiply, magnitudes[a], magnitudes[b]);
        break;
      case Op::divide:
        magnitudes[id] = apply_op(Op::divide, magnitudes[a], apply_op(Op::fabs, b));
        break;
      case Op::negate:
      case Op::materialise:
        magnitudes[id] = magnitudes[a];
        break;
      case Op::select:
        magnitudes[id] = apply_op(Op::select, a, magnitudes[b], magnitudes[c]);
        break;
      default:
        magnitudes[id] = apply_op(Op::fabs, id);
    }
  }
  std::vector<NodeId> result;
  for (const NodeId root : roots) result.push_back(magnitudes[root]);
  return result;
}

std::vector<NodeId> Graph::find_switches(std::span<const NodeId> roots) {
  std::vector<NodeId> switch_nodes;
  for (const NodeId id : find_reachable_nodes(roots)) {
    const Node node = nodes_[id];
    const auto [a, b, c] = node.operands;
    switch (node.op) {
      case Op::less:
      case Op::less_equal:
      case Op::floor:
      case Op::ceil:
      case Op::round:
      case Op::trunc:
      case Op::rint:
      case Op::piece:
        switch_nodes.push_back(id);
        break;
      case Op::minimum:
      case Op::maximum:
      case Op::fdim:
        switch_nodes.push_back(apply_op(Op::less, a, b));
        break;
      case Op::fabs:
      case Op::copysign:
        switch_nodes.push_back(apply_op(Op::less, node.op == Op::fabs ? a : b, make_constant(0)));
        break;
      case Op::fmod:
      case Op::remainder:
        switch_nodes.push_back(apply_op(node.op == Op::fmod ? Op::trunc : Op::rint,
                                        intern_node({Op::divide, node.dependencies, {a, b}})));
        break;
      default:
        break;
    }
  }
  return switch_nodes;
}

std::vector<NodeId> Graph::find_reachable_nodes(std::span<const NodeId> roots) const {
  // Pop the highest id first, so that duplicates are consecutive and the cost depends on the size
  // of the result, not of the graph.
  std::priority_queue<NodeId> pending_nodes(roots.begin(), roots.end());
  std::vector<NodeId> reachable_nodes;
  while (!pending_nodes.empty()) {
    const NodeId id = pending_nodes.top();
    pending_nodes.pop();
    if (!reachable_nodes.empty() && reachable_nodes.back() == id) continue;
    reachable_nodes.push_back(id);
    for (const NodeId operand : nodes_[id].get_operands()) pending_nodes.push(operand);
  }
  std::ranges::reverse(reachable_nodes);
  return reachable_nodes;
}

}  // namespace plume
