#include "analysis/breakpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/limits.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

// Finds the times at which a set of switches changes in one lane, by bisecting every interval over
// which their enclosures do not exclude a change.
class BreakpointSearch {
 public:
  BreakpointSearch(const Model& model, const std::vector<NodeId>& switches,
                   const std::vector<NodeId>& may_switch_nodes, std::span<const Lanes> inputs,
                   int lane)
      : model_(model),
        switch_interpreter_(model.graph, switches),
        bounds_interpreter_(model.graph, may_switch_nodes),
        switch_count_(switches.size()),
        inputs_(inputs),
        lane_(lane),
        min_width_(1e-14 * std::abs(model.end - model.start)) {}

  std::vector<Breakpoint> locate_breakpoints() && {
    bisect_interval(model_.start, evaluate_switches(model_.start), model_.end,
                    evaluate_switches(model_.end));
    return std::move(breakpoints_);
  }

 private:
  std::vector<double> evaluate_switches(double time) {
    switch_interpreter_.evaluate_roots(time, {}, inputs_);
    std::vector<double> switch_values(switch_count_);
    for (std::size_t i = 0; i < switch_count_; ++i)
      switch_values[i] =
          std::isnan(switch_interpreter_[i][lane_]) ? HUGE_VAL : switch_interpreter_[i][lane_];
    return switch_values;
  }

  // If an enclosure never becomes tight, as at a tangency, min_width_ doubles after every 1024
  // undecided intervals, which bounds the cost.
  bool may_switch_change(double start_time, double end_time) {
    const double width = std::abs(end_time - start_time);
    if (width <= std::abs(get_margin(start_time))) return false;
    bounds_interpreter_.evaluate_roots(end_time, {}, inputs_, start_time);
    bool is_possible = false;
    for (std::size_t i = 0; i < switch_count_; ++i)
      is_possible |= bounds_interpreter_[i][lane_] != 0;
    if (!is_possible || width > min_width_) return is_possible;
    if (++undecided_count_ % 1024 == 0) min_width_ *= 2;
    return false;
  }

  // The margin covers rounding differences between host and device math functions.
  [[nodiscard]] double get_margin(double time) const {
    const double span = model_.end - model_.start;
    return std::copysign(std::max(1e-15 * std::abs(time), 1e-18 * std::abs(span)), span);
  }

  void bisect_interval(double start_time, const std::vector<double>& first_values, double end_time,
                       const std::vector<double>& last_values) {
    if (first_values == last_values && !may_switch_change(start_time, end_time)) return;
    if (std::abs(end_time - start_time) > std::abs(get_margin(start_time))) {
      const double middle_time = std::midpoint(start_time, end_time);
      const std::vector<double> middle_values = evaluate_switches(middle_time);
      bisect_interval(start_time, first_values, middle_time, middle_values);
      return bisect_interval(middle_time, middle_values, end_time, last_values);
    }
    if (breakpoints_.empty() ||
        (start_time - breakpoints_.back().after) / get_margin(start_time) > 64) {
      breakpoints_.push_back({start_time - get_margin(start_time), end_time, {}});
    }
    breakpoints_.back().after = end_time + get_margin(end_time);
    if (std::ssize(breakpoints_) > limits::max_breakpoints) {
      throw Error(fmt::format(
          "the equations' inputs and conditions on t switch more than {} times; shorten time.span",
          limits::max_breakpoints));
    }
  }

  const Model& model_;
  Interpreter switch_interpreter_, bounds_interpreter_;
  std::size_t switch_count_;
  std::span<const Lanes> inputs_;
  int lane_;
  double min_width_;
  std::int64_t undecided_count_ = 0;
  std::vector<Breakpoint> breakpoints_;
};

double get_min_gap(const std::vector<Breakpoint>& points) {
  double min_gap = HUGE_VAL;
  for (std::size_t i = 1; i < points.size(); ++i)
    min_gap = std::min(min_gap, std::abs(points[i].before - points[i - 1].after));
  return min_gap;
}

// Sorts `points` and merges those that differ only by rounding. Requires increasing time.
std::vector<Breakpoint> merge_breakpoints(std::vector<Breakpoint> points) {
  std::ranges::sort(points, {}, &Breakpoint::before);
  std::vector<Breakpoint> merged_points;
  for (const Breakpoint& point : points) {
    if (merged_points.empty() ||
        point.before - merged_points.back().after > 6e-14 * std::abs(point.before)) {
      merged_points.push_back(point);
    } else {
      merged_points.back().after = std::max(merged_points.back().after, point.after);
      if (point.dose_time) merged_points.back().dose_time = point.dose_time;
    }
  }
  return merged_points;
}

// Shifts `points` by each of `lags`. Each result is widened so that t - lag lies strictly on either
// side of the original breakpoint despite rounding.
std::vector<Breakpoint> propagate_breakpoints(const Model& model,
                                              const std::vector<Breakpoint>& points,
                                              const std::set<double>& lags) {
  std::vector<Breakpoint> propagated_points;
  for (const Breakpoint& point : points) {
    for (const double lag : lags) {
      const double margin = 1e-15 * (std::abs(point.before) + lag);
      if (point.before + lag >= model.end ||
          std::ssize(propagated_points) > limits::max_breakpoints)
        break;
      propagated_points.push_back({point.before + lag - margin, point.after + lag + margin, {}});
    }
  }
  return merge_breakpoints(std::move(propagated_points));
}

// Each propagation through a lag moves a discontinuity to the next higher derivative, so it needs
// no breakpoint after `order` levels. The states can jump at the start and at a dose, so those
// propagate for `order` levels. For other breakpoints one level prevents a pulse from being
// skipped, and step-size control handles the later levels.
void add_dose_and_delay_breakpoints(const Model& model, int order,
                                    std::vector<Breakpoint>& points) {
  std::set<double> lags;
  for (const Delay& delay : model.delays.terms) {
    if (model.graph[delay.lag].dependencies == 0) lags.insert(model.graph[delay.lag].value);
  }
  std::ranges::copy(propagate_breakpoints(model, points, lags), std::back_inserter(points));
  std::vector<Breakpoint> jumps = {{model.start, model.start, {}}};
  for (const double time : model.events.dose_times) {
    const double margin = 1e-15 * std::max(std::abs(time), 1e-3 * (model.end - model.start));
    points.push_back(jumps.emplace_back(Breakpoint{time - margin, time + margin, time}));
  }
  const std::size_t max_jump_count = std::max<std::size_t>(1000, 4 * jumps.size());
  for (int depth = 0; depth < order; ++depth) {
    jumps = propagate_breakpoints(model, jumps, lags);
    if (depth > 0 && jumps.size() > max_jump_count) break;
    points.insert(points.end(), jumps.begin(), jumps.end());
  }
  points = merge_breakpoints(std::move(points));
  if (std::ssize(points) > limits::max_breakpoints) {
    throw Error(fmt::format(
        "the doses and delay-propagated discontinuities require more than {} breakpoints; "
        "shorten time.span",
        limits::max_breakpoints));
  }
}

}  // namespace

Breakpoints find_breakpoints(const Model& model, std::span<const Lanes> inputs, int order) {
  const auto search_switches = [&](int dependency_mask, int lane) {
    std::vector<NodeId> switches;
    std::vector<NodeId> may_switch_nodes;
    for (std::size_t i = 0; i < model.system.switches.size(); ++i) {
      const NodeId id = model.system.switches[i];
      if (model.graph[id].dependencies != dependency_mask ||
          std::ranges::contains(model.delays.history_end_switches, id))
        continue;
      switches.push_back(id);
      may_switch_nodes.push_back(model.system.step_bounds.may_switch[i]);
    }
    return switches.empty() ? std::vector<Breakpoint>()
                            : BreakpointSearch(model, switches, may_switch_nodes, inputs, lane)
                                  .locate_breakpoints();
  };
  Breakpoints breakpoints{search_switches(time_dependency, /*lane=*/0)};
  if (!model.delays.terms.empty() || !model.events.dose_times.empty())
    add_dose_and_delay_breakpoints(model, order, breakpoints.shared);
  for (int lane = 0; lane < interpreter_lane_count; ++lane)
    breakpoints.min_member_gap =
        std::min(breakpoints.min_member_gap,
                 get_min_gap(search_switches(time_dependency | input_dependency, lane)));
  return breakpoints;
}

}  // namespace plume
