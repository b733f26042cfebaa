// Interprets a subgraph on the host, for interpreter_lane_count ensemble members at a time.
#pragma once

#include <bitset>
#include <span>
#include <vector>

#include "expression/graph.hpp"

namespace plume {

inline constexpr int interpreter_lane_count = 16;

struct alignas(64) Lanes : std::array<double, interpreter_lane_count> {};

using LaneSet = std::bitset<interpreter_lane_count>;

using LaneFunction = void (*)(const Lanes& a, const Lanes& b, Lanes& result);

class Interpreter {
 public:
  Interpreter(const Graph& graph, std::span<const NodeId> roots);

  // `states` and `inputs` must cover the highest index that the roots read.
  void evaluate_roots(double time, std::span<const Lanes> states, std::span<const Lanes> inputs,
                      double step_start = 0);

  // The value of the root with index `root`, after evaluate_roots().
  const Lanes& operator[](std::size_t root) const { return slots_[root_slots_[root]]; }

  [[nodiscard]] std::size_t get_root_count() const { return root_slots_.size(); }
  [[nodiscard]] std::size_t get_instruction_count() const { return instructions_.size(); }

 private:
  struct Instruction {
    Op op;
    bool is_uniform;               // every lane has the same value
    std::int32_t result, a, b, c;  // slots, except a leaf's index in `a`, a table offset in `b`
    LaneFunction lane_function;
  };

  void look_up_table(const Instruction& instruction);

  std::shared_ptr<const std::vector<double>> tables_;
  std::vector<Instruction> instructions_;
  std::vector<Lanes> slots_;
  std::vector<std::int32_t> root_slots_;
};

}  // namespace plume
