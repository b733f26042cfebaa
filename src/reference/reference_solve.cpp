#include "reference/reference_solve.hpp"

#include <algorithm>
#include <boost/numeric/odeint/stepper/generation.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta_dopri5.hpp>
#include <cmath>

#include "analysis/breakpoints.hpp"
#include "analysis/host_delay_history.hpp"
#include "core/limits.hpp"
#include "reference/radau.hpp"

namespace plume {
namespace {

namespace odeint = boost::numeric::odeint;

class ReferenceSolver {
 public:
  ReferenceSolver(const Model& model, std::span<const Lanes> inputs)
      : model_(model),
        inputs_(inputs),
        history_(model, inputs, /*term_count=*/4),
        interpreter_states_(model.get_extended_state_count()),
        derivative_interpreter_(model.graph, model.system.derivatives),
        stop_interpreter_(model.graph, model.events.stop_index),
        state_(model.get_state_count()),
        slope_(model.get_state_count()),
        time_(model.start) {
    Interpreter initial_values(model.graph, model.system.initial);
    initial_values.evaluate_roots(time_, {}, inputs);
    for (int state_index = 0; state_index < model.get_state_count(); ++state_index) {
      state_[state_index] = initial_values[state_index][0];
      if (state_[state_index] != 0)
        min_state_magnitude_ = std::min(min_state_magnitude_, std::abs(state_[state_index]));
    }
    // Limit the step to the lag, so that delayed values are interpolated, not extrapolated. Each
    // lag reduces max_step_ by a factor of at most 1000.
    for (std::size_t delay = 0; delay < model.delays.terms.size(); ++delay)
      max_step_ = std::min(max_step_, std::max(history_.get_lag(delay)[0], max_step_ / 1000));
    restart_history();
  }

  std::vector<double> solve_saved_times() {
    const std::vector<Breakpoint> breakpoints =
        find_breakpoints(model_, inputs_, /*order=*/5).shared;
    auto next_breakpoint = breakpoints.begin();
    Interpreter output_interpreter(model_.graph, model_.output.nodes);
    Interpreter dose_interpreter(model_.graph, model_.events.dosed_states);
    State output_values(model_.output.nodes.size());
    std::vector<double> values;
    for (const double target_time : model_.output.times) {
      for (;
           next_breakpoint != breakpoints.end() && is_after(target_time, next_breakpoint->before) &&
           integrate_to_time(next_breakpoint->before);
           ++next_breakpoint) {
        if (next_breakpoint->dose_time)
          evaluate_expressions(dose_interpreter, state_, state_, *next_breakpoint->dose_time);
        time_ = next_breakpoint->after;
        restart_history();
      }
      if (!integrate_to_time(target_time)) break;
      evaluate_expressions(output_interpreter, state_, output_values, target_time);
      values.insert(values.end(), state_.begin(), state_.end());
      values.insert(values.end(), output_values.begin(), output_values.end());
    }
    values.resize(model_.output.times.size() * model_.output.variables.size(), NAN);
    return values;
  }

 private:
  using State = std::vector<double>;

  [[nodiscard]] bool is_after(double time, double other_time) const {
    return model_.end < model_.start ? time < other_time : time > other_time;
  }

  void evaluate_expressions(Interpreter& interpreter, const State& state, State& results,
                            double time) {
    for (std::size_t i = 0; i < state.size(); ++i) interpreter_states_[i].fill(state[i]);
    history_.interpolate_history(time, interpreter_states_);
    interpreter.evaluate_roots(time, interpreter_states_, inputs_);
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = interpreter[i][0];
  }

  void restart_history() {
    history_.append_step(time_, /*step=*/1, [&](int state_index, int i) {
      return LanesNumber(i == 0 ? state_[state_index] : 0);
    });
    evaluate_expressions(derivative_interpreter_, state_, slope_, time_);
    history_.append_step(time_, /*step=*/1, [&](int state_index, int i) {
      return LanesNumber(i > 1 ? 0 : (i == 0 ? state_ : slope_)[state_index]);
    });
  }

  // Appends the cubic Hermite interpolant of the last step to history_.
  void append_step(const State& previous_state, const State& previous_slope, double step) {
    history_.append_step(time_, step, [&](int state_index, int i) {
      const double increment = state_[state_index] - previous_state[state_index];
      const double end_slope = step * slope_[state_index];
      const double start_slope = step * previous_slope[state_index];
      return LanesNumber(std::array{state_[state_index], end_slope,
                                    start_slope + 2 * end_slope - 3 * increment,
                                    start_slope + end_slope - 2 * increment}[i]);
    });
  }

  // The number of explicit step attempts after which the problem is treated as stiff.
  [[nodiscard]] std::int64_t get_explicit_step_limit() const {
    return model_.delays.terms.empty() && model_.get_state_count() <= 50
               ? 50'000 + 2 * std::ssize(model_.output.times)
               : limits::max_steps;
  }

  bool integrate_to_time(double target_time) {
    auto stepper = odeint::make_controlled(1e-18 * min_state_magnitude_, 1e-14,
                                           odeint::runge_kutta_dopri5<State>());
    const auto evaluate_system = [&](const State& state, State& results, double time) {
      evaluate_expressions(derivative_interpreter_, state, results, time);
    };
    State condition(model_.events.stop_index.size());
    while (is_after(target_time, time_) && !has_stopped_ && ++attempt_count_ < limits::max_steps &&
           time_ + step_ != time_) {
      const double remaining_time = target_time - time_;
      const double step_size =
          std::copysign(std::min({step_, max_step_, std::abs(remaining_time)}), remaining_time);
      const State previous_state = state_;
      const State previous_slope = slope_;
      double next_step_size = step_size;
      const bool is_accepted = attempt_count_ > get_explicit_step_limit()
                                   ? try_radau_step(evaluate_system, state_, time_, next_step_size,
                                                    1e-20 * min_state_magnitude_)
                                   : stepper.try_step(evaluate_system, state_, slope_, time_,
                                                      next_step_size) == odeint::success;
      step_ = is_accepted && step_size == remaining_time ? step_ : std::abs(next_step_size);
      if (!is_accepted) continue;
      if (step_size == remaining_time) time_ = target_time;
      append_step(previous_state, previous_slope, step_size);
      evaluate_expressions(stop_interpreter_, state_, condition, time_);
      has_stopped_ = !condition.empty() && condition[0] != 0;
    }
    return !is_after(target_time, time_) && !has_stopped_;
  }

  const Model& model_;
  std::span<const Lanes> inputs_;
  HostDelayHistory history_;
  std::vector<Lanes> interpreter_states_;
  Interpreter derivative_interpreter_, stop_interpreter_;
  State state_, slope_;
  double time_;
  double min_state_magnitude_ = 1;
  double max_step_ = std::abs(model_.end - model_.start) / 100;
  double step_ = max_step_ / 100;
  std::int64_t attempt_count_ = 0;
  bool has_stopped_ = false;
};

}  // namespace

std::vector<double> solve_reference(const Model& model, std::span<const Lanes> inputs) {
  return ReferenceSolver(model, inputs).solve_saved_times();
}

}  // namespace plume
