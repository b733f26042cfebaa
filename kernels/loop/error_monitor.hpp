// Per-realisation error check: the shared mesh may be too coarse for a member from the tails of the
// input distribution.
#pragma once

#include "abi/solve_arguments.hpp"
#include "base/operations.hpp"

namespace plume::kernel {

template <class System>
class ErrorMonitor {
 public:
  using Number = typename System::Number;
  using Real = RealOf<Number>;

  PLUME_INLINE ErrorMonitor(const System& system,
                            const Number (&initial_state)[System::local_state_count])
      : system_(system) {
    PLUME_UNROLL_LOCAL
    for (int k = 0; k < System::local_state_count; ++k) {
      peak_[k] = Number(system.arguments.check.error_floors[System::get_clamped_index(k)]);
      if constexpr (System::checks_features) unresolved_bounds_[k] = Number(0);
      record_step_error(k, initial_state[k], Number(0));
    }
  }

  // Records component k's `value` at the end of a segment, and its mean `step_error` relative to
  // the component's peak.
  PLUME_INLINE void record_step_error(int k, Number value, Number step_error) {
    peak_[k] = maximum(peak_[k], fabs(value));
    record_relative_error(value, step_error / peak_[k]);
  }

  // As above, but once the peak exceeds the error floor, the error is relative to `size`, clamped
  // between the peak and the fraction of the peak that the pilot measured as the noise level.
  PLUME_INLINE void record_step_error(int k, Number value, Number step_error, Number size) {
    peak_[k] = maximum(peak_[k], fabs(value));
    const Real* error_floor = system_.arguments.check.error_floors + System::get_clamped_index(k);
    const Number min_size =
        fma(peak_[k], Number(error_floor[System::state_count]), Number(underflow_threshold<Real>));
    size = select_less(Number(*error_floor), peak_[k], minimum(maximum(size, min_size), peak_[k]),
                       peak_[k]);
    record_relative_error(value, step_error / size);
  }

  // Adds a bound on component k's unresolved variation in one step; see System::bound_unresolved.
  PLUME_INLINE void add_unresolved_bound(int k, Number bound) {
    unresolved_bounds_[k] = unresolved_bounds_[k] + bound;
  }

  // Returns and resets the segment's sum of those bounds, and includes it in the error check. Call
  // it after record_step_error().
  PLUME_INLINE Number take_unresolved_sum(int k, const Segment& segment) {
    if constexpr (System::checks_features) {
      const Number sum = unresolved_bounds_[k];
      const Number relative_error =
          sum / (peak_[k] * Number(static_cast<Real>(segment.step_count)));
      max_unresolved_error_ = maximum(max_unresolved_error_, relative_error);
      nan_accumulator_ = fma(sum, Number(0), nan_accumulator_);
      unresolved_bounds_[k] = Number(0);
      return sum;
    }
    return Number(0);
  }

  PLUME_INLINE void count_steps(Number added_count) { step_count_ = step_count_ + added_count; }

  // Records segment_count and save_count in lanes whose error is within error_limit. Returns 1 in
  // those lanes.
  PLUME_INLINE Number record_valid_prefix(int segment_count, int save_count) {
    const Number error_limit(system_.arguments.check.error_limit);
    const Number valid_mask =
        System::Team::reduce_and(less_equal(get_max_error() + nan_accumulator_, error_limit));
    valid_segment_count_ =
        select(valid_mask, Number(static_cast<Real>(segment_count)), valid_segment_count_);
    valid_save_count_ =
        select(valid_mask, Number(static_cast<Real>(save_count)), valid_save_count_);
    return valid_mask;
  }

  [[nodiscard]] PLUME_INLINE Number has_reached_every_save() const {
    return equal(valid_save_count_, Number(static_cast<Real>(system_.arguments.mesh.save_count)));
  }

  PLUME_INLINE void write_report(bool has_shared_mesh) const {
    const Number max_error = System::Team::reduce_max(max_error_);
    Number last_row_value = step_count_;
    if (System::checks_features && has_shared_mesh) {
      System::Team::sync_threads();
      last_row_value = System::Team::reduce_max(max_unresolved_error_);
    }
    if (!System::Team::is_leader()) return;
    system_.write_row(system_.arguments.batch.outcomes, valid_segments_row, valid_segment_count_);
    system_.write_row(system_.arguments.batch.outcomes, valid_saves_row, valid_save_count_);
    system_.write_row(system_.arguments.batch.outcomes, max_error_row, max_error);
    system_.write_row(system_.arguments.batch.outcomes, step_count_row, last_row_value);
  }

 private:
  static constexpr int local_state_count = System::local_state_count;

  PLUME_INLINE void record_relative_error(Number value, Number relative_error) {
    max_error_ = maximum(max_error_, relative_error);
    // Multiplying by 0 gives NaN unless the factor is finite, and NaN then stays in the sum.
    nan_accumulator_ = fma(value + relative_error, Number(0), nan_accumulator_);
  }

  [[nodiscard]] PLUME_INLINE Number get_max_error() const {
    return System::checks_features ? maximum(max_error_, max_unresolved_error_) : max_error_;
  }

  const System& system_;
  Number peak_[System::local_state_count];
  Number unresolved_bounds_[System::checks_features ? local_state_count : 1];
  Number max_error_{0}, max_unresolved_error_{0};
  Number nan_accumulator_{0};
  Number valid_segment_count_{-1};  // -1 until the initial state has been validated
  Number valid_save_count_{0};
  Number step_count_{0};
};

}  // namespace plume::kernel
