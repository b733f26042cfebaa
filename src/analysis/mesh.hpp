// The knots of a solve, as runs of equal steps.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "abi/solve_arguments.hpp"
#include "analysis/breakpoints.hpp"

namespace plume {

// The maximum step count of a segment that follows `preceding_step_count` steps. `step_rate` is the
// step times the equations' maximum rate. The draw pooled over a segment must be small relative to
// the accumulated spread, and the dynamics must not change it much within the segment.
int get_max_segment_steps(std::int64_t preceding_step_count, double step_rate);

class Mesh {
 public:
  explicit Mesh(double start = 0) : start_(start), next_start_(start) {}

  // Equal steps, adjusted so that each breakpoint is a knot. `rate` is the equations' maximum rate,
  // in 1/time.
  static Mesh make_uniform(double start, double end, std::int64_t step_count, double rate,
                           std::span<const Breakpoint> breakpoints = {});

  void add_segment(double end, int step_count);
  // Restarts the method with the next segment, at a `time` just after the last knot.
  void add_restart(double time, std::optional<double> dose_time = {});
  [[nodiscard]] double get_next_start() const { return next_start_; }
  [[nodiscard]] bool is_restarting() const { return is_restarting_; }

  // For the stiff and Runge-Kutta methods: each realisation selects its steps between the knots to
  // meet `tolerance`, which may be infinite.
  void enable_adaptive_steps(double tolerance) { tolerance_ = tolerance; }
  [[nodiscard]] double get_tolerance() const { return tolerance_; }
  // With adaptive steps, returns a mesh with a segment end at each of `times`; otherwise a copy.
  [[nodiscard]] Mesh split_at_times(std::span<const double> times) const;

  // Returns a mesh with each step divided into `factor` steps. With adaptive steps, the tolerance
  // is also divided by factor^4.
  [[nodiscard]] Mesh make_refined(int factor) const;

  // About as fine as make_refined(factor), but shares only breakpoints with this mesh's knots.
  // With adaptive steps, it equals make_refined(factor).
  [[nodiscard]] Mesh make_staggered(int factor) const;

  // The position of each of `times` among the knots. They must be in the span, in integration
  // order.
  [[nodiscard]] std::vector<kernel::SavePoint> locate_times(std::span<const double> times) const;

  // The maximum number of entries of a kernel's DelayHistory that overlap any [t - lag, t].
  [[nodiscard]] std::int64_t count_history_entries(double lag) const;

  [[nodiscard]] const std::vector<kernel::StepRun>& get_runs() const { return runs_; }

  // The segments from one restart to the next.
  struct Section {
    std::int64_t step_count;
    double step;
  };
  [[nodiscard]] std::vector<Section> get_sections() const;

  [[nodiscard]] double get_time_after(std::int64_t segment_count) const {
    return segment_count <= 0 ? start_ : segments_[segment_count - 1].end;
  }
  [[nodiscard]] std::int64_t get_step_count() const { return step_count_; }
  [[nodiscard]] const std::vector<kernel::Segment>& get_segments() const { return segments_; }

 private:
  void append_segment(double end, int step_count, double step);
  // `preceding_step_count` is passed to get_max_segment_steps().
  void add_uniform_steps(double end, std::int64_t step_count, double rate,
                         std::int64_t preceding_step_count = 0);

  double start_, next_start_;
  bool is_restarting_ = true;
  std::optional<double> dose_time_;
  double tolerance_ = 0;
  int refinement_factor_ = 1;
  std::int64_t step_count_ = 0;
  std::vector<kernel::Segment> segments_;
  std::vector<kernel::StepRun> runs_;
};

}  // namespace plume
