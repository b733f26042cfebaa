// Ends each realisation at the first time that a stop condition holds.
//
// The conditions are enclosed over each step's prediction before the equations are evaluated,
// because the equations may be undefined beyond the stop. A stopped lane is masked while the other
// lanes continue; the polynomial of its last step is stored, and searched after all lanes have
// finished.
#pragma once

#include "abi/solve_arguments.hpp"
#include "base/lanes.hpp"
#include "base/nordsieck.hpp"
#include "base/operations.hpp"

namespace plume::kernel {

template <class System>
class StopDetector {
 public:
  using Number = typename System::Number;
  using Real = RealOf<Number>;
  using Polynomial = Nordsieck<Number, System::degree>;
  static constexpr bool has_conditions = System::stop_condition_count > 0;

  PLUME_INLINE explicit StopDetector(const System& system) : system_(system) {
    PLUME_UNROLL_LOCAL
    for (Polynomial& polynomial : final_polynomials_) polynomial.reset_to(Number(0));
  }

  // `get_path(k)` is component k's polynomial about `time`, over the step that ends there.
  template <class Path>
  PLUME_INLINE void detect_events(double time, double step, Path get_path) {
    detect_events(time, step, Number(1), get_path);
  }
  // As above, in the lanes where `lane_mask` is set. Each lane may have a different time.
  template <class StepTime, class Path>
  PLUME_INLINE void detect_events(StepTime time, StepTime step, Number lane_mask, Path get_path) {
    if constexpr (has_conditions) {
      const Number running_mask = select_by_stop_status(lane_mask, Number(0));
      if (is_all_zero(select(running_mask, system_.may_stop_in_box(time - step, time, get_path),
                             Number(0)))) [[likely]]
        return;
      Number state[System::local_state_count];
      PLUME_UNROLL_LOCAL
      for (int k = 0; k < System::local_state_count; ++k) state[k] = get_path(k).x[0];
      Number new_condition =
          select(running_mask, system_.evaluate_stop_condition(time, state), Number(0));
      const Number needs_search = select(
          new_condition, Number(0),
          select(running_mask, system_.may_stop(time - step, time, Number(-1), Number(0), get_path),
                 Number(0)));
      if (is_all_zero(new_condition + needs_search)) return;
      // final_polynomials_ is read only where condition_ is set, so running lanes may overwrite it.
      PLUME_UNROLL_LOCAL
      for (int k = 0; k < System::local_state_count; ++k) {
        PLUME_UNROLL
        for (int i = 0; i <= System::degree; ++i)
          final_polynomials_[k].x[i] =
              select(running_mask, get_path(k).x[i], final_polynomials_[k].x[i]);
      }
      time_ = select(convert_to<Time>(running_mask), Time(time), time_);
      step_ = select(convert_to<Time>(running_mask), Time(step), step_);
      if (!is_all_zero(Time(step)) && !is_all_zero(needs_search)) {
        const Crossing crossing =
            find_crossing(needs_search, {Number(0), Number(0)}, /*needs_earliest=*/false);
        new_condition = select(needs_search, crossing.condition, new_condition);
        offset_ = select(needs_search, crossing.offset, offset_);
      }
      condition_ = condition_ + new_condition;
    }
  }

  [[nodiscard]] PLUME_INLINE Number select_by_stop_status(Number value,
                                                          Number stopped_value) const {
    if constexpr (has_conditions) return select(condition_, stopped_value, value);
    return value;
  }
  // Returns `value` in running lanes and component k's final value in stopped lanes; NaN if the
  // stop condition was NaN.
  [[nodiscard]] PLUME_INLINE Number get_latest_value(int k, Number value) const {
    return select_by_stop_status(
        value, fma(condition_, Number(0), final_polynomials_[has_conditions ? k : 0].x[0]));
  }

  // Reports a step's System::bound_unresolved, in the lanes that were running at its start.
  template <class Path, class Monitor>
  PLUME_INLINE void inspect_step(System& system, double time, double step, Path get_path,
                                 Monitor& monitor) {
    Number bounds[System::local_state_count];
    system.bound_unresolved(get_padded_step_start(system.arguments, time, step), time,
                            Number(static_cast<Real>(step)), get_path, bounds);
    for_each_index<System::local_state_count>([&](int k) PLUME_INLINE_LAMBDA {
      const Number finite_bound =
          select_less(bounds[k], Number(get_infinity<Real>()), bounds[k], Number(0));
      monitor.add_unresolved_bound(
          k,
          select_by_stop_status(bounds[k], select(previous_condition_, Number(0), finite_bound)));
    });
    if constexpr (has_conditions) previous_condition_ = condition_;
  }

  // Returns whether every lane in `lane_mask` has stopped before `next_save`.
  [[nodiscard]] PLUME_INLINE bool have_all_stopped(Number lane_mask,
                                                   const SavePoint& next_save) const {
    if constexpr (has_conditions) {
      if (!is_all_zero(select_by_stop_status(lane_mask, Number(0)))) return false;
      const Time is_reached =
          less_equal((Time(next_save.time) - time_) * Time(get_direction()), Time(0.0));
      return next_save.due_step == unreachable_step ||
             is_all_zero(select(convert_to<Time>(condition_), is_reached, Time(0.0)));
    }
    return false;
  }

  // Writes the stop times and final states, and sets the saved values after each stop to NaN.
  PLUME_INLINE void write_report() const {
    if constexpr (has_conditions) {
      const SolveArguments<Real>& arguments = system_.arguments;
      const Number missing_value(get_quiet_nan<Real>());
      const Int64 rows_per_save = System::state_count + System::output_count;
      const auto [offset, condition] =
          find_crossing(condition_, {offset_, condition_}, /*needs_earliest=*/true);
      const Time time = fma(convert_to<Time>(offset), step_, time_);
      const Int64 first_row = arguments.mesh.save_count * rows_per_save;
      for (int i = 0; i < System::stop_condition_count && System::get_rank() == 0; ++i) {
        system_.write_row(arguments.batch.values, first_row + i,
                          select_equal(convert_to<Time>(condition), Time(i + 1.0), time,
                                       Time(get_quiet_nan<double>())));
      }
      PLUME_UNROLL_LOCAL
      for (int k = 0; k < System::local_state_count; ++k) {
        if (!System::is_in_range(k)) continue;
        system_.write_row(
            arguments.batch.values,
            first_row + System::stop_condition_count + System::get_state_index(k),
            select_by_stop_status(missing_value, final_polynomials_[k].evaluate_at(offset)));
      }
      for (int save_index = arguments.mesh.save_count - 1; save_index >= 0; --save_index) {
        const Time time_after_stop =
            (Time(arguments.mesh.saves[save_index].time) - time) * Time(get_direction());
        const Number is_after_stop =
            condition_ * convert_to<Number>(less(Time(0.0), time_after_stop));
        if (is_all_zero(is_after_stop)) break;
        clear_rows(save_index * rows_per_save, System::state_count, is_after_stop);
        clear_rows(save_index * rows_per_save + System::state_count, System::output_count,
                   is_after_stop);
      }
    }
  }

 private:
  using Time = Rebind<Number, double>;

  [[nodiscard]] PLUME_INLINE double get_direction() const {
    return system_.arguments.mesh.segments[0].step < 0 ? -1 : 1;
  }

  struct Crossing {
    Number offset;     // in steps from the end of the step
    Number condition;  // 1-based index of the condition that holds there, or 0
  };

  // Searches the stored step from offset -1 to `crossing.offset` in the `active_mask` lanes,
  // earliest first, and subdivides wherever the enclosure cannot exclude a stop. Unless
  // `needs_earliest` is set, it returns any offset at which a condition holds.
  [[nodiscard]] PLUME_INLINE Crossing find_crossing(Number active_mask, Crossing crossing,
                                                    bool needs_earliest) const {
    const auto get_time = [&](Number offset) PLUME_INLINE_LAMBDA {
      return fma(convert_to<Time>(offset), step_, time_);
    };
    const Number half(Real{0.5});
    Number start_offset(-1);
    Number width = (crossing.offset - start_offset) * half;
    constexpr Real resolution = sizeof(Real) == 8 ? 0x1p-48 : 0x1p-22;
    for (int iteration = 0; !is_all_zero(active_mask); ++iteration) {
      const Number end_offset = minimum(start_offset + width, crossing.offset);
      Number state[System::local_state_count];
      for_each_index<System::local_state_count>([&](int k) PLUME_INLINE_LAMBDA {
        state[k] = final_polynomials_[k].evaluate_at(end_offset);
      });
      const Number condition = select(
          active_mask, system_.evaluate_stop_condition(get_time(end_offset), state), Number(0));
      crossing = {select(condition, end_offset, crossing.offset),
                  select(condition, condition, crossing.condition)};
      // Within 2^-12 steps of a known crossing, bisects without evaluating the enclosure.
      const Number is_near =
          select(crossing.condition, less(crossing.offset - start_offset, Number(Real{0x1p-12})),
                 Number(0));
      Number may_cross = select(is_near + condition, Number(0), active_mask);
      if (!is_all_zero(may_cross)) {
        may_cross = select(
            may_cross,
            system_.may_stop(get_time(start_offset), get_time(end_offset), start_offset, end_offset,
                             [&](int k) PLUME_INLINE_LAMBDA { return final_polynomials_[k]; }),
            Number(0));
      }
      // A state that lies on the threshold to within rounding would never be excluded, so min_width
      // doubles every third iteration after the 200th.
      const int doubling_count = minimum(iteration > 200 ? (iteration - 200) / 3 : 0, 50);
      const Real min_width = resolution * static_cast<Real>(Int64{1} << doubling_count);
      const Number subdivision_mask =
          select(condition + may_cross, less(Number(min_width), width), Number(0));
      width = select(subdivision_mask, (end_offset - start_offset) * half, width + width);
      start_offset = select(subdivision_mask, start_offset, end_offset);
      const Number remaining_width = crossing.offset - start_offset;
      width = select(crossing.condition,
                     select_less(Number(min_width), remaining_width,
                                 minimum(width, remaining_width * half), remaining_width),
                     width);
      active_mask = select(needs_earliest ? Number(0) : condition, Number(0),
                           select(active_mask, less(Number(0), remaining_width), Number(0)));
    }
    return crossing;
  }

  // Sets the rows to NaN where `is_after_stop` is set. Each thread writes the rows that it saved.
  PLUME_INLINE void clear_rows(Int64 first_row, int row_count, Number is_after_stop) const {
    for (int row = System::get_rank(); row < row_count; row += System::team_size) {
      const Number saved_value = system_.read_row(system_.arguments.batch.values, first_row + row);
      system_.write_row(system_.arguments.batch.values, first_row + row,
                        select(is_after_stop, Number(get_quiet_nan<Real>()), saved_value));
    }
  }

  const System& system_;
  Number condition_{0};           // 1-based index of the condition that stopped the lane
  Number offset_{0};              // offset in the last step at which condition_ is known to hold
  Number previous_condition_{0};  // condition_ at the last inspect_step()
  Polynomial final_polynomials_[has_conditions ? System::local_state_count : 1];
  Time time_{0.0}, step_{0.0};
};

}  // namespace plume::kernel
