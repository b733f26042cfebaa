#include "expression/curve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace plume {
namespace {

void check_increasing_times(const std::vector<Curve::Row>& rows) {
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].time > rows[i - 1].time) continue;
    throw_input_error(
        rows[i].location,
        rows[i].time == rows[i - 1].time
            ? fmt::format(
                  "the time {} is repeated from line {}; for a jump, use interpolation = \"step\", "
                  "and to select one of several series, use where",
                  rows[i].time, rows[i - 1].location.line)
            : fmt::format("the time {} follows {} on line {}; sort the rows by time, or select "
                          "one of several series with where",
                          rows[i].time, rows[i - 1].time, rows[i - 1].location.line));
  }
}

// The knot slopes of the monotone cubic of Fritsch and Butland (1984), with Moler's end conditions.
std::vector<double> compute_monotone_slopes(const std::vector<double>& widths,
                                            const std::vector<double>& secant_slopes) {
  const std::size_t last_index = secant_slopes.size();
  std::vector<double> slopes(last_index + 1, secant_slopes.front());
  if (last_index == 1) return slopes;
  for (std::size_t i = 1; i < last_index; ++i) {
    const double left_weight = 2 * widths[i] + widths[i - 1];
    const double right_weight = widths[i] + 2 * widths[i - 1];
    const bool is_extremum = secant_slopes[i - 1] == 0 || secant_slopes[i] == 0 ||
                             (secant_slopes[i - 1] < 0) != (secant_slopes[i] < 0);
    slopes[i] = is_extremum ? 0
                            : (left_weight + right_weight) / (left_weight / secant_slopes[i - 1] +
                                                              right_weight / secant_slopes[i]);
  }
  const auto get_end_slope = [&](std::size_t outer_index, std::size_t inner_index) {
    const double slope = secant_slopes[outer_index] +
                         (secant_slopes[outer_index] - secant_slopes[inner_index]) *
                             widths[outer_index] / (widths[outer_index] + widths[inner_index]);
    return std::clamp(slope, std::min(0.0, 3 * secant_slopes[outer_index]),
                      std::max(0.0, 3 * secant_slopes[outer_index]));
  };
  slopes.front() = get_end_slope(0, 1);
  slopes.back() = get_end_slope(last_index - 1, last_index - 2);
  return slopes;
}

// Returns coefficients as [power][piece], where piece i + 1 starts at row i. The two outer pieces
// are 0.
std::vector<std::vector<double>> compute_polynomials(const std::vector<Curve::Row>& rows,
                                                     Interpolation interpolation) {
  const bool is_step = interpolation == Interpolation::step;
  const std::size_t piece_count = rows.size() - (is_step ? 0 : 1);
  std::vector<std::vector<double>> coefficients(is_step ? 1 : 2,
                                                std::vector<double>(piece_count + 2));
  for (std::size_t i = 0; i < piece_count; ++i) coefficients[0][i + 1] = rows[i].value;
  if (is_step) return coefficients;
  std::vector<double> widths;
  std::vector<double> secant_slopes;
  for (std::size_t i = 0; i < piece_count; ++i) {
    widths.push_back(rows[i + 1].time - rows[i].time);
    secant_slopes.push_back(coefficients[1][i + 1] =
                                (rows[i + 1].value - rows[i].value) / widths[i]);
  }
  if (interpolation == Interpolation::linear) return coefficients;
  const std::vector<double> slopes = compute_monotone_slopes(widths, secant_slopes);
  coefficients.resize(4, std::vector<double>(piece_count + 2));
  for (std::size_t i = 0; i < piece_count; ++i) {
    coefficients[1][i + 1] = slopes[i];
    coefficients[2][i + 1] = (3 * secant_slopes[i] - 2 * slopes[i] - slopes[i + 1]) / widths[i];
    coefficients[3][i + 1] =
        (slopes[i] + slopes[i + 1] - 2 * secant_slopes[i]) / widths[i] / widths[i];
  }
  return coefficients;
}

// The total variation up to the start of each piece, from `start_values`. The last inner piece ends
// at `last_row_value`. An undefined outer piece contributes 0.
std::vector<double> accumulate_variation(const std::vector<double>& start_values,
                                         double last_row_value) {
  std::vector<double> variations(start_values.size());
  for (std::size_t i = 1; i < start_values.size(); ++i) {
    const double previous_end = i + 1 == start_values.size() ? last_row_value : start_values[i];
    variations[i] = variations[i - 1] + std::fmax(0, std::abs(previous_end - start_values[i - 1])) +
                    std::fmax(0, std::abs(start_values[i] - previous_end));
  }
  return variations;
}

}  // namespace

Curve::Curve(Graph& graph, const TabulatedInput& input, std::vector<Row> rows)
    : name_(input.name),
      location_(input.location),
      is_partial_(input.extrapolation == Extrapolation::reject) {
  check_increasing_times(rows);
  std::erase_if(rows, [](const Row& row) { return std::isnan(row.value); });
  const bool is_step = input.interpolation == Interpolation::step;
  if (rows.size() < (is_step ? 1 : 2) || std::ssize(rows) > limits::max_input_rows) {
    throw_input_error(location_,
                      fmt::format("the input {} requires from {} to {} values, but has {}", name_,
                                  is_step ? 1 : 2, limits::max_input_rows, rows.size()));
  }
  first_row_location_ = rows.front().location;
  last_row_location_ = rows.back().location;
  for (const Row& row : rows) times_.push_back(row.time);
  // Widen the range so that it contains the first and last row times despite rounding.
  const double tolerance =
      1e-13 * std::max(std::abs(times_.front()), std::abs(times_.back())) + 1e-300;
  low_ = times_.front() - tolerance;
  high_ = times_.back() + tolerance;
  std::vector<double> knots = times_;
  if (is_step) knots.push_back(0);
  knots.front() = low_;
  knots.back() = high_;
  knots_offset_ = graph.add_knots(knots);

  std::vector<double> origins = {times_.front()};
  origins.insert(origins.end(), times_.begin(), times_.end());
  origins_offset_ = graph.add_column(origins);
  std::vector<std::vector<double>> coefficients = compute_polynomials(rows, input.interpolation);
  if (input.extrapolation != Extrapolation::zero) {
    coefficients[0].front() = is_partial_ ? NAN : rows.front().value;
    coefficients[0].back() = is_partial_ ? NAN : rows.back().value;
  }
  for (const std::vector<double>& column : coefficients)
    coefficient_offsets_.push_back(graph.add_column(column));
  variations_offset_ = graph.add_column(accumulate_variation(coefficients[0], rows.back().value));
}

// Each piece is monotone, so the total variation bounds the excursion beyond the endpoint values.
std::pair<Interval, Term> Curve::enclose_range(const Interval& argument) const {
  Graph& graph = *argument.low.graph;
  const auto get_value_and_variation = [&](Term x) {
    if (is_partial_)
      x = minimum(maximum(x, x.make_constant(times_.front())), x.make_constant(times_.back()));
    const NodeId piece = graph.make_piece(knots_offset_, x.id);
    const Term value{&graph, build_value(graph, x.id)};
    const Term piece_change = value - Term{&graph, graph.make_entry(coefficient_offsets_.front(),
                                                                    piece, /*is_partial=*/false)};
    return std::pair(
        value, Term{&graph, graph.make_entry(variations_offset_, piece, /*is_partial=*/false)} +
                   piece_change.apply_op(Op::fabs));
  };
  const auto [first_value, variation_before] = get_value_and_variation(argument.low);
  const auto [last_value, variation_after] = get_value_and_variation(argument.high);
  const Term excursion_bound = maximum(
      first_value.make_constant(0),
      0.5 * (variation_after - variation_before - (last_value - first_value).apply_op(Op::fabs)));
  const Interval endpoint_range = make_hull(first_value, last_value);
  return {{endpoint_range.low - excursion_bound, endpoint_range.high + excursion_bound},
          excursion_bound};
}

NodeId Curve::build_value(Graph& graph, NodeId argument) const {
  if (is_partial_ && graph[argument].dependencies == 0 && !is_in_range(graph[argument].value))
    throw_out_of_range(graph[argument].value);
  const NodeId piece = graph.make_piece(knots_offset_, argument);
  const NodeId offset = graph.apply_op(
      Op::subtract, argument, graph.make_entry(origins_offset_, piece, /*is_partial=*/false));
  NodeId value = graph.make_entry(coefficient_offsets_.back(), piece, is_partial_);
  for (auto column = coefficient_offsets_.rbegin() + 1; column != coefficient_offsets_.rend();
       ++column) {
    value = graph.apply_op(Op::add, graph.apply_op(Op::multiply, value, offset),
                           graph.make_entry(*column, piece, is_partial_));
  }
  return value;
}

void Curve::throw_out_of_range(double argument) const {
  const bool is_before_start = argument < low_;
  const SourceLocation& row_location = is_before_start ? first_row_location_ : last_row_location_;
  const double boundary_time = is_before_start ? times_.front() : times_.back();
  const bool is_near_boundary = std::abs(argument - boundary_time) < 1e-6 * (high_ - low_);
  throw_input_error(
      location_,
      fmt::format("the input {} is evaluated {}, but its table {} at {} ({}:{}); shorten "
                  "time.span, extend the table, or set the input's outside = \"hold\" or \"zero\"",
                  name_,
                  is_near_boundary
                      ? fmt::format("{} {}", is_before_start ? "before" : "after", boundary_time)
                      : fmt::format("at {:.6g}", argument),
                  is_before_start ? "starts" : "ends", boundary_time, row_location.source,
                  row_location.line));
}

}  // namespace plume
