// Dose events as tables, so that the generated code size is independent of the dose count.
//
// Events whose expressions differ only in their constants have one signature. They share a batch:
// one copy of the expressions, which looks up the constants by the time. A batch holds at most one
// dose for each time, and batches are applied in order, so simultaneous doses go to different ones.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "expression/graph.hpp"

namespace plume {

class DoseSchedule {
 public:
  explicit DoseSchedule(Graph& graph) : graph_(graph) {}

  // At each of `times`, sets the states with `state_indices` to `values`, which read the states
  // just before the dose. Simultaneous doses are applied in the order of these calls.
  void add_event(std::span<const double> times, const std::vector<int>& state_indices,
                 const std::vector<NodeId>& values);

  // Returns the states after the doses scheduled at exactly t; the identity at other times.
  std::vector<NodeId> build_states(int state_count);

 private:
  // Expressions in which each constant operand is a placeholder. An operand is the index of an
  // earlier node, or -1 - k for the k-th constant.
  struct Signature {
    struct Operation {
      Op op;
      std::int32_t index;
      bool is_partial;
      std::array<std::int32_t, 3> operands;
      auto operator<=>(const Operation&) const = default;
    };
    std::vector<Operation> operations;
    std::vector<std::int32_t> roots;
    std::vector<int> state_indices;
    auto operator<=>(const Signature&) const = default;
  };

  struct Batch {
    const Signature* signature;
    std::vector<std::size_t> events;                    // indices into constants_
    std::vector<std::pair<double, std::size_t>> doses;  // a time, and an index into `events`
  };

  void apply_batch(Batch& batch, std::vector<NodeId>& states);

  Graph& graph_;
  std::vector<std::vector<double>> constants_;  // [event][placeholder]
  std::vector<Batch> batches_;
  std::map<Signature, std::vector<std::size_t>> batch_indices_;  // ascending
  std::unordered_map<double, std::size_t> first_free_batch_;     // by time
};

}  // namespace plume
