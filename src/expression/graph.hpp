// The expression graph, with common subexpression elimination and constant folding.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "expression/operation.hpp"

namespace plume {

// Ids are assigned in creation order, so a node's operands have lower ids than the node.
using NodeId = std::int32_t;

enum Dependence : std::uint8_t { time_dependency = 1, input_dependency = 2, state_dependency = 4 };

struct Node {
  Op op = Op::constant;
  std::uint8_t dependencies = 0;
  std::array<NodeId, 3> operands{};
  // A state or input index, a table offset, a SpatialOp plus its offset, or 1 in make_step_start().
  std::int32_t index = 0;
  double value = 0;         // of a constant
  bool is_partial = false;  // depends on a table that is NaN outside its range

  [[nodiscard]] std::span<const NodeId> get_operands() const {
    return std::span(operands).first(get_arity(op));
  }
};

class Graph {
 public:
  NodeId make_constant(double value);
  NodeId make_time();
  // The start time of the step that ends at make_time(); see StepBounds.
  NodeId make_step_start();
  NodeId make_state(int index);
  NodeId make_input(int index);
  NodeId apply_op(Op op, NodeId a, NodeId b = 0, NodeId c = 0);

  NodeId make_spatial(int operation, NodeId operand);
  // Returns the operation of `node` applied to `operands`.
  NodeId clone_with_operands(Node node, const std::array<NodeId, 3>& operands);

  // Both append a table and return its offset. `knots` is ascending; `values` has one element per
  // piece.
  int add_knots(std::span<const double> knots);
  int add_column(std::span<const double> values);
  NodeId make_piece(int knots_offset, NodeId argument);
  NodeId make_entry(int column_offset, NodeId piece, bool is_partial);
  [[nodiscard]] std::shared_ptr<const std::vector<double>> get_tables() const { return tables_; }

  // Returns `roots` with each node id replaced by get_replacement(id), where the two differ.
  std::vector<NodeId> rewrite_nodes(std::span<const NodeId> roots,
                                    const std::function<NodeId(NodeId)>& get_replacement);
  // Returns `roots` with `time` and `states` substituted for the time and state nodes.
  std::vector<NodeId> substitute_leaves(std::span<const NodeId> roots, NodeId time,
                                        std::span<const NodeId> states);

  // Returns t - `time` if `time` is t plus or minus terms that are independent of t and the states.
  std::optional<NodeId> extract_lag(NodeId time);

  // Adds `terms` as a tree of partial sums, which compiles to loops and can run in parallel.
  NodeId build_sum(std::vector<NodeId> terms);

  // Returns `roots` with each additive term in absolute value: the magnitude before cancellation.
  std::vector<NodeId> build_term_magnitudes(std::span<const NodeId> roots);

  // Returns piecewise constant nodes that change where a root or its derivative is discontinuous.
  std::vector<NodeId> find_switches(std::span<const NodeId> roots);

  // Returns `roots` and their transitive operands, in ascending id order.
  [[nodiscard]] std::vector<NodeId> find_reachable_nodes(std::span<const NodeId> roots) const;

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  [[nodiscard]] std::size_t size() const { return nodes_.size(); }

 private:
  struct NodeHashEqual {
    std::size_t operator()(const Node& node) const;
    bool operator()(const Node& a, const Node& b) const;
  };

  NodeId intern_node(const Node& node);
  NodeId expand_power(NodeId base, double exponent);

  std::vector<Node> nodes_;
  std::shared_ptr<std::vector<double>> tables_ = std::make_shared<std::vector<double>>();
  std::unordered_map<Node, NodeId, NodeHashEqual, NodeHashEqual> ids_;
};

}  // namespace plume
