// A realisation's recent trajectory, from which its delayed states are interpolated.
//
// It is a ring buffer with one entry per step and one for the start of each run of equal steps. An
// entry holds, for each delayed state, the stepper's polynomial about that knot. A time within the
// current step is extrapolated from the newest entry, so a lag may be shorter than a step.
#pragma once

#include "abi/solve_arguments.hpp"
#include "base/lanes.hpp"
#include "base/nordsieck.hpp"

namespace plume::kernel {

// A thread reads only what it wrote, so a team needs no barrier here.
template <class System, class Equations, class Number, int LocalCount, int Degree>
class DelayHistory {
 public:
  using Real = RealOf<Number>;
  using Polynomial = Nordsieck<Number, Degree>;
  static constexpr int layer_count = Equations::delay_layer_count;

  template <class Input>
  PLUME_INLINE DelayHistory(const SolveArguments<Real>& arguments, Workspace<Number> workspace,
                            Input get_input)
      : arguments_(arguments), ring_(workspace.slice_from(arguments.delays.history_offset)) {
    for_each_delay([&](int layer, int k, const Delay& delay) PLUME_INLINE_LAMBDA {
      if constexpr (Equations::has_varying_lags)
        lags_[layer][k] = delay.is_fixed ? Number(0) : get_input(delay.row);
      cursors_[layer][k].reset_runs(arguments.mesh.runs);
    });
  }

  // Sets newest_entry_ to the entry at the start of `segment`.
  PLUME_INLINE void begin_segment(const Segment& segment) { newest_entry_ = segment.first_entry; }
  PLUME_INLINE void advance_entry() { ++newest_entry_; }

  // Writes `polynomial` to the newest entry of local component k.
  PLUME_INLINE void append_step(int k, const Polynomial& polynomial) {
    if constexpr (layer_count > 0) {
      if (is_delayed(0, k)) {
        Number* coefficients = &get_coefficient(newest_entry_, get_delay(0, k).history_index, 0);
        PLUME_UNROLL
        for (int i = 0; i <= Degree; ++i) coefficients[i * ring_.get_stride()] = polynomial.x[i];
      }
    }
  }

  // Returns 1 in lanes whose lags are all in [0, max_lag].
  PLUME_INLINE auto are_lags_within(double max_lag) {
    using Value = typename Traits<Number>::Value;
    Value is_within_range(1);
    if constexpr (Equations::has_varying_lags) {
      for_each_delay([&](int layer, int k, const Delay& /*delay*/) PLUME_INLINE_LAMBDA {
        const Value lag = get_primal(lags_[layer][k]);
        is_within_range = select_less_equal(
            Value(0), lag, select_less_equal(lag, Value(max_lag), is_within_range, Value(0)),
            Value(0));
      });
    }
    return is_within_range;
  }

  // `Monotonic`: later calls pass later times, so the cursors may advance to `time`.
  template <bool Monotonic>
  PLUME_INLINE void interpolate_history(double time, Number* delayed_states) {
    for_each_delay([&](int layer, int k, const Delay& delay) PLUME_INLINE_LAMBDA {
      Time delayed_time(time - delay.lag);
      if constexpr (Equations::has_varying_lags)
        delayed_time = delayed_time - convert_to<Time>(get_primal(lags_[layer][k]));
      Cursor temporary_cursor;
      if constexpr (!Monotonic) temporary_cursor = cursors_[layer][k];
      Cursor& cursor = Monotonic ? cursors_[layer][k] : temporary_cursor;
      cursor.template move_to<Monotonic>(delayed_time, arguments_);
      // A time before the start gives the initial value.
      const Time position =
          maximum(cursor.min_position, (delayed_time - cursor.end) * cursor.inverse_step);
      const Index knot =
          minimum(convert_to<Index>(position), Index(newest_entry_) - cursor.last_entry);
      const Index slot = (cursor.last_entry + knot) & Index(arguments_.delays.history_capacity - 1);
      const auto offset = convert_time<Number>(position - convert_to<Time>(knot));
      if constexpr (Equations::has_varying_lags) {
        const Time rate =
            select_less(cursor.min_position, position, -cursor.inverse_step, Time(0.0));
        delayed_states[layer * LocalCount + k] = evaluate_lane_polynomials<Degree>(
            &get_coefficient(0, delay.history_index, 0),
            slot * Index(Equations::delayed_state_count * (Degree + 1)), ring_.get_stride(),
            propagate_slopes(offset, convert_time<Number>(rate), lags_[layer][k]));
      } else {
        Polynomial polynomial;
        PLUME_UNROLL
        for (int i = 0; i <= Degree; ++i)
          polynomial.x[i] = get_coefficient(slot, delay.history_index, i);
        delayed_states[layer * LocalCount + k] = polynomial.evaluate_at(offset);
      }
    });
  }

 private:
  // A scalar if all lanes have the same lags, else one T per lane.
  template <class T>
  using PerLane = Rebind<Conditional<Equations::has_varying_lags, Number, double>, T>;
  using Time = PerLane<double>;
  using Index = PerLane<int>;

  // The run that contains a delayed time.
  struct Cursor {
    Time end, inverse_step, min_position;
    Index last_entry;
    int run_indices[Traits<Time>::lane_count];

    PLUME_INLINE void set_run(int lane, const StepRun* runs, int run_index) {
      run_indices[lane] = run_index;
      set_lane(end, lane, runs[run_index].end);
      set_lane(inverse_step, lane, runs[run_index].inverse_step);
      set_lane(min_position, lane, -runs[run_index].step_count);
      set_lane(last_entry, lane, runs[run_index].last_entry);
    }
    PLUME_INLINE void reset_runs(const StepRun* runs) {
      PLUME_NO_UNROLL
      for (int lane = 0; lane < Traits<Time>::lane_count; ++lane) set_run(lane, runs, 0);
    }
    template <bool Monotonic>
    PLUME_INLINE void move_to(const Time& time, const SolveArguments<Real>& launch) {
      Uint64 lane_mask =
          Monotonic ? get_less_mask(end, time) : ~0ULL >> (64 - Traits<Time>::lane_count);
      for (; lane_mask != 0; lane_mask &= lane_mask - 1) {
        const int lane = find_lowest_bit(lane_mask);
        int run_index = run_indices[lane];
        while (run_index + 1 < launch.mesh.run_count &&
               get_lane(time, lane) > launch.mesh.runs[run_index].end)
          ++run_index;
        while (!Monotonic && run_index > 0 &&
               get_lane(time, lane) <= launch.mesh.runs[run_index - 1].end)
          --run_index;
        set_run(lane, launch.mesh.runs, run_index);
      }
    }
  };

  [[nodiscard]] PLUME_INLINE const Delay& get_delay(int layer, int k) const {
    return arguments_.delays.terms[layer * Equations::state_count + System::get_state_index(k)];
  }
  // may_be_delayed() is exact for up to 64 (layer, state) pairs.
  [[nodiscard]] PLUME_INLINE bool is_delayed(int layer, int k) const {
    return System::is_in_range(k) &&
           Equations::may_be_delayed(layer * Equations::state_count + System::get_state_index(k)) &&
           (layer_count * Equations::state_count <= 64 || get_delay(layer, k).history_index >= 0);
  }

  template <class Function>
  PLUME_INLINE void for_each_delay(Function function) {
    PLUME_UNROLL_LOCAL
    for (int layer = 0; layer < layer_count; ++layer) {
      PLUME_UNROLL_LOCAL
      for (int k = 0; k < LocalCount; ++k) {
        if (is_delayed(layer, k)) function(layer, k, get_delay(layer, k));
      }
    }
  }

  [[nodiscard]] PLUME_INLINE Number& get_coefficient(int entry, int history_index,
                                                     int power) const {
    const Int64 slot = entry & (arguments_.delays.history_capacity - 1);
    return ring_[(slot * Equations::delayed_state_count +
                  (Equations::delayed_state_count > 1 ? history_index : 0)) *
                     (Degree + 1) +
                 power];
  }

  const SolveArguments<Real>& arguments_;
  Workspace<Number> ring_;
  int newest_entry_ = 0;
  Number lags_[Equations::has_varying_lags ? layer_count : 1]
              [Equations::has_varying_lags ? LocalCount : 1];
  Cursor cursors_[layer_count > 0 ? layer_count : 1][layer_count > 0 ? LocalCount : 1];
};

}  // namespace plume::kernel
