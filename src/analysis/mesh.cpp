#include "analysis/mesh.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace plume {

int get_max_segment_steps(std::int64_t preceding_step_count, double step_rate) {
  const double max_step_count =
      std::min({24.0, 1 + static_cast<double>(preceding_step_count) / 8, 1.5 / step_rate});
  return std::max(1, static_cast<int>(max_step_count));
}

Mesh Mesh::make_uniform(double start, double end, std::int64_t step_count, double rate,
                        std::span<const Breakpoint> breakpoints) {
  Mesh mesh(start);
  const auto extend_mesh = [&](double time) {
    if (!((time - mesh.get_next_start()) / (end - start) > 0)) return;
    const auto knot =
        std::llround((time - start) / (end - start) * static_cast<double>(step_count));
    mesh.add_uniform_steps(time, std::max<std::int64_t>(knot - mesh.get_step_count(), 1), rate);
  };
  for (const Breakpoint& point : breakpoints) {
    extend_mesh(point.before);
    mesh.add_restart(point.after, point.dose_time);
  }
  extend_mesh(end);
  return mesh;
}

void Mesh::add_uniform_steps(double end, std::int64_t step_count, double rate,
                             std::int64_t preceding_step_count) {
  const double start_time = next_start_;
  const double step = (end - start_time) / static_cast<double>(step_count);
  for (std::int64_t added_count = 0; added_count < step_count;) {
    const auto segment_step_count = std::min<std::int64_t>(
        step_count - added_count,
        get_max_segment_steps(preceding_step_count + added_count, std::abs(step) * rate));
    added_count += segment_step_count;
    append_segment(
        added_count == step_count ? end : start_time + static_cast<double>(added_count) * step,
        static_cast<int>(segment_step_count), step);
  }
}

void Mesh::append_segment(double end, int step_count, double step) {
  step_count_ += step_count;
  if (is_restarting_ || step != segments_.back().step)
    runs_.push_back({end, 1 / step, 0, runs_.empty() ? 0 : runs_.back().last_entry + 1});
  kernel::StepRun& run = runs_.back();
  run = {end, run.inverse_step, run.step_count + step_count, run.last_entry + step_count};
  segments_.push_back({next_start_, end, step, is_restarting_ ? 0 : step / segments_.back().step,
                       1 / step, dose_time_.value_or(0),
                       1 / std::sqrt(static_cast<float>(step_count)),
                       std::sqrt(static_cast<float>(step_count_)), step_count,
                       run.last_entry - step_count, dose_time_.has_value()});
  dose_time_.reset();
  next_start_ = end;
  is_restarting_ = false;
}

void Mesh::add_segment(double end, int step_count) {
  append_segment(end, step_count, (end - next_start_) / step_count);
}

void Mesh::add_restart(double time, std::optional<double> dose_time) {
  if (dose_time) dose_time_ = dose_time;
  next_start_ = time;
  is_restarting_ = true;
}

Mesh Mesh::make_refined(int factor) const {
  Mesh refined_mesh(start_);
  refined_mesh.refinement_factor_ = refinement_factor_ * factor;
  if (tolerance_ > 0) refined_mesh.tolerance_ = std::max(tolerance_ / std::pow(factor, 4), 1e-15);
  for (const kernel::Segment& segment : segments_) {
    if (segment.step_ratio == 0)
      refined_mesh.add_restart(segment.start,
                               segment.has_doses ? std::optional(segment.dose_time) : std::nullopt);
    const double step = segment.step / factor;
    for (int remaining_count = factor - 1; remaining_count >= 0; --remaining_count) {
      refined_mesh.append_segment(segment.end - remaining_count * segment.step_count * step,
                                  segment.step_count, step);
    }
  }
  return refined_mesh;
}

// A run of n equal steps gets factor*n + 1, which is coprime with n, and its end is shifted by an
// irrational part of a step.
Mesh Mesh::make_staggered(int factor) const {
  if (tolerance_ > 0) return make_refined(factor);
  Mesh staggered_mesh(start_);
  std::int64_t run_step_count = 0;
  for (auto segment = segments_.begin(); segment != segments_.end(); ++segment) {
    if (segment->step_ratio == 0)
      staggered_mesh.add_restart(
          segment->start, segment->has_doses ? std::optional(segment->dose_time) : std::nullopt);
    run_step_count += segment->step_count;
    const bool is_last_segment = segment + 1 == segments_.end() || segment[1].step_ratio == 0;
    if (!is_last_segment && segment[1].step_ratio == 1) continue;
    const double shift = is_last_segment
                             ? 0
                             : (2 - std::numbers::phi) * std::min(1.0, segment[1].step_ratio) *
                                   segment->step / factor;
    staggered_mesh.add_uniform_steps(segment->end + shift,
                                     factor * std::exchange(run_step_count, 0) + 1, /*rate=*/0,
                                     /*preceding_step_count=*/200);
  }
  return staggered_mesh;
}

Mesh Mesh::split_at_times(std::span<const double> times) const {
  if (tolerance_ == 0) return *this;
  Mesh split_mesh(start_);
  split_mesh.tolerance_ = tolerance_;
  auto time = times.begin();
  for (auto segment = segments_.begin(); segment != segments_.end(); ++segment) {
    if (segment->step_ratio == 0)
      split_mesh.add_restart(segment->start,
                             segment->has_doses ? std::optional(segment->dose_time) : std::nullopt);
    const auto extend_mesh = [&](double end) {
      const double step_count =
          std::ceil((end - split_mesh.get_next_start()) / segment->step - 1e-9);
      split_mesh.add_segment(end, std::max(static_cast<int>(step_count), refinement_factor_));
    };
    for (; time != times.end() && (segment->end - *time) / segment->step >= 0; ++time) {
      if ((*time - split_mesh.get_next_start()) / segment->step > 0) {
        extend_mesh(*time);
      } else if (*time != start_ && split_mesh.is_restarting()) {
        // The time is inside a breakpoint's bracket, so it maps to a step of one ulp.
        split_mesh.add_segment(std::nextafter(split_mesh.get_next_start(), segment->end), 1);
      }
    }
    // Skip a segment end that differs from a saved time only by rounding.
    const bool is_last_segment = segment + 1 == segments_.end() || segment[1].step_ratio == 0;
    const auto is_near_end = [&](double other_time) {
      return std::abs(segment->end - other_time) <=
             (is_last_segment ? 0 : 1e-9 * std::abs(segment->step));
    };
    if (!is_near_end(split_mesh.get_next_start()) &&
        (is_last_segment || time == times.end() || !is_near_end(*time)))
      extend_mesh(segment->end);
  }
  return split_mesh;
}

std::int64_t Mesh::count_history_entries(double lag) const {
  std::int64_t max_entry_count = 1;
  auto oldest_segment = segments_.begin();
  for (const kernel::Segment& segment : segments_) {
    while (oldest_segment->end < segment.start - lag) ++oldest_segment;
    max_entry_count =
        std::max<std::int64_t>(max_entry_count, segment.first_entry + segment.step_count -
                                                    oldest_segment->first_entry + 2);
  }
  return max_entry_count;
}

std::vector<Mesh::Section> Mesh::get_sections() const {
  std::vector<Section> sections;
  for (const kernel::Segment& segment : segments_) {
    if (segment.step_ratio == 0) sections.push_back({0, segment.step});
    sections.back().step_count += segment.step_count;
  }
  return sections;
}

std::vector<kernel::SavePoint> Mesh::locate_times(std::span<const double> times) const {
  std::vector<kernel::SavePoint> saves;
  std::size_t segment_index = 0;
  int preceding_step_count = 0;
  for (const double time : times) {
    if (time == start_) {
      saves.push_back({time, 0, 0});
      continue;
    }
    while (segment_index + 1 < segments_.size() &&
           (time - segments_[segment_index].end) / segments_[segment_index].step > 0) {
      preceding_step_count += segments_[segment_index++].step_count;
    }
    const kernel::Segment& segment = segments_[segment_index];
    const double position = (time - segment.end) / segment.step;  // in steps from the segment's end
    // A time that exceeds a knot only by rounding is assigned to that knot.
    const double knot = std::clamp(std::ceil(position - 1e-9), 1.0 - segment.step_count, 0.0);
    saves.push_back({time, position - knot,
                     preceding_step_count + segment.step_count + static_cast<int>(knot)});
  }
  return saves;
}

}  // namespace plume
