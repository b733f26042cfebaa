// A tabulated input as a piecewise polynomial in the graph.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "expression/interval.hpp"
#include "plume/problem.hpp"

namespace plume {

class Curve {
 public:
  struct Row {
    double time, value;
    SourceLocation location;
  };

  // Skips rows whose value is NaN. Throws InputError unless the times are strictly increasing
  // and the remaining row count is from 2 (1 for step interpolation) to limits::max_input_rows.
  Curve(Graph& graph, const TabulatedInput& input, std::vector<Row> rows);

  // Builds the curve's value at `argument`. Outside the table it is NaN, unless the input's
  // `outside` is "hold" or "zero".
  NodeId build_value(Graph& graph, NodeId argument) const;

  // The range over `argument`, and a bound on its excursion beyond the endpoint values.
  [[nodiscard]] std::pair<Interval, Term> enclose_range(const Interval& argument) const;

  // Whether a node of Op::piece searches this curve.
  [[nodiscard]] bool is_searched_by(const Node& node) const { return node.index == knots_offset_; }
  [[nodiscard]] bool is_in_range(double argument) const {
    return !(argument < low_ || argument >= high_);
  }
  // Throws InputError.
  [[noreturn]] void throw_out_of_range(double argument) const;

  [[nodiscard]] const std::vector<double>& get_times() const { return times_; }

 private:
  std::string name_;
  SourceLocation location_, first_row_location_, last_row_location_;
  std::vector<double> times_;
  double low_, high_;
  bool is_partial_;
  int knots_offset_ = 0, origins_offset_ = 0, variations_offset_ = 0;  // in the graph's tables
  std::vector<int> coefficient_offsets_;                               // one for each power
};

}  // namespace plume
