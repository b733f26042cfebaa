// The posterior density at a point, with one realisation of the solve in its likelihood.
//
// Besides the functions of a solve, `Equations` has constrain_unknowns (maps the unbounded unknowns
// to the inputs, followed by the log prior), prepare_inputs (maps the inputs to the initial values
// and coefficients) and evaluate_likelihood (writes one row's log density, the values carried to
// the next row, and then a mean and an sd for each term).
#pragma once

#include "abi/sampler_arguments.hpp"
#include "base/dual.hpp"
#include "loop/time_loop.hpp"

namespace plume::kernel {

template <class Value, int UnknownCount>
struct Replica {
  Value position[UnknownCount];
  Value log_prior, log_likelihood, solve_index, keys[key_count];

  [[nodiscard]] PLUME_INLINE Value get_log_density(double inverse_temperature) const {
    return fma(Value(inverse_temperature), log_likelihood, log_prior);
  }

  PLUME_INLINE void set_keys(Value key) {
    for (Value& stored_key : keys) stored_key = key;
  }

  PLUME_INLINE void assign_if(Value condition, const Replica& other) {
    for (int i = 0; i < UnknownCount; ++i)
      position[i] = select(condition, other.position[i], position[i]);
    log_prior = select(condition, other.log_prior, log_prior);
    log_likelihood = select(condition, other.log_likelihood, log_likelihood);
    for (int i = 0; i < key_count; ++i) keys[i] = select(condition, other.keys[i], keys[i]);
    solve_index = select(condition, other.solve_index, solve_index);
  }
};

// The gradient of the log density, and the Fisher metric's lower triangle.
template <class Value, int UnknownCount>
struct PosteriorGeometry {
  Value gradient[UnknownCount];
  Value metric[UnknownCount][UnknownCount];
};

// With dual numbers it also computes the PosteriorGeometry.
template <class Equations, class System, class Stepper>
class PosteriorDensity {
 public:
  using Number = typename System::Number;
  using Value = typename Traits<Number>::Value;
  static constexpr int unknown_count = Equations::unknown_count;
  using Point = Replica<Value, unknown_count>;
  using PointGeometry =
      PosteriorGeometry<Value, sizeof(Number) == sizeof(Value) ? 1 : unknown_count>;

  PLUME_INLINE PosteriorDensity(const SampleArguments& launch, Workspace<Number> workspace)
      : launch_(launch), workspace_(workspace) {}

  // Sets the point's log densities from its position and keys. Without gradients, retries a failed
  // solve on up to retry_count finer meshes. Returns 1 where the prior density is positive and the
  // solve failed or a lag is outside [0, max_lag].
  PLUME_INLINE Value evaluate_density(Point& point, int solve_index,
                                      PointGeometry& geometry) const {
    Value failure_mask = evaluate_on_mesh(point, solve_index, 0, geometry);
    for (int mesh_level = 1;
         !has_gradients && mesh_level <= launch_.retry_count && !is_all_zero(failure_mask);
         ++mesh_level) {
      // Lanes that succeeded get a NaN position, so they fail immediately and do not prolong the
      // solve.
      Point retry_point = point;
      for (Value& coordinate : retry_point.position)
        coordinate = select(failure_mask, coordinate, Value(get_quiet_nan<double>()));
      const Value retry_failure_mask =
          evaluate_on_mesh(retry_point, solve_index, mesh_level, geometry);
      point.log_likelihood = select(failure_mask, retry_point.log_likelihood, point.log_likelihood);
      failure_mask = failure_mask * retry_failure_mask;
    }
    return failure_mask;
  }

 private:
  static constexpr bool has_gradients = sizeof(Number) != sizeof(Value);

  PLUME_NOINLINE Value evaluate_on_mesh(Point& point, int solve_index, int mesh_level,
                                        PointGeometry& geometry) const {
    const SolveArguments<double> arguments =
        launch_.solves[mesh_level * launch_.solve_count + solve_index];
    Number rows[System::state_count + Equations::coefficient_count];
    const Number log_prior = prepare_inputs(arguments, point.position, rows);
    System system(arguments, 0, workspace_, [&](int row) PLUME_INLINE_LAMBDA { return rows[row]; });
    system.keys = point.keys;
    Number initial_state[System::local_state_count];
    PLUME_UNROLL_LOCAL
    for (int k = 0; k < System::local_state_count; ++k) initial_state[k] = rows[k];
    StopDetector<System> stop_detector(system);
    Stepper stepper(system, stop_detector, workspace_);
    ErrorMonitor<System> monitor(system, initial_state);
    Likelihood likelihood(launch_, system, geometry);
    integrate_segments(system, initial_state, stepper, likelihood, monitor, stop_detector);

    const Value log_zero(-get_infinity<double>());
    const auto sanitise_density = [&](Value log_density) PLUME_INLINE_LAMBDA {
      return select_less(fabs(log_density), -log_zero, log_density, log_zero);
    };
    const Value valid_mask = get_primal(monitor.has_reached_every_save()) *
                             system.delay_history.are_lags_within(launch_.max_lag);
    point.log_prior = sanitise_density(get_primal(log_prior));
    point.log_likelihood =
        sanitise_density(select(valid_mask, get_primal(likelihood.total_log_density), log_zero));
    point.solve_index = Value(1.0 * solve_index);
    if constexpr (has_gradients) {
      for (int i = 0; i < unknown_count; ++i)
        geometry.gradient[i] = log_prior.slope[i] + likelihood.total_log_density.slope[i];
    }
    return less(log_zero, point.log_prior) * (Value(1) - valid_mask);
  }

  PLUME_INLINE Number prepare_inputs(const SolveArguments<double>& arguments,
                                     const Value (&position)[unknown_count], Number* rows) const {
    const ProgramConstants<Number> constants{arguments};
    Number unbounded_values[unknown_count];
    Number inputs[unknown_count + Equations::boundary_count + 1];
    Number intermediates[Equations::intermediate_count + 1];
    for (int i = 0; i < unknown_count; ++i) {
      unbounded_values[i] = Number(position[i]);
      if constexpr (has_gradients) unbounded_values[i].slope[i] = Value(1);
    }
    Equations::constrain_unknowns(constants, 0.0, unbounded_values, intermediates, inputs);
    const Number log_prior = inputs[unknown_count];
    for (int i = 0; i < Equations::boundary_count; ++i)
      inputs[unknown_count + i] = Number(launch_.boundary_sds[i]);
    Equations::prepare_inputs(constants, 0.0, inputs, intermediates, rows);
    return log_prior;
  }

  // The observer that sums over the rows of the data.
  struct Likelihood {
    static constexpr bool needs_only_saves = true;
    static constexpr int slot_count = Equations::slot_count;

    PLUME_INLINE Likelihood(const SampleArguments& launch_arguments, System& member_system,
                            PointGeometry& output_geometry)
        : launch(launch_arguments), system(member_system), geometry(output_geometry) {
      for (int i = 0; i < Equations::carried_count; ++i) values[slot_count + i] = Number(0);
      for (int i = 0; i < unknown_count && has_gradients; ++i) {
        for (int j = 0; j <= i; ++j)
          geometry.metric[i][j] = Value(i == j ? launch.prior_precision[i] : 0);
      }
    }

    PLUME_INLINE void observe_save(int save_index,
                                   const Number (&state)[System::local_state_count]) {
      const double time = system.arguments.mesh.saves[save_index].time;
      if constexpr (System::is_spatial) {
        Equations::evaluate_variables(system, time);
      } else {
        PLUME_UNROLL_LOCAL
        for (int k = 0; k < System::local_state_count; ++k) values[k] = state[k];
        if constexpr (Equations::has_delayed_outputs)
          system.delay_history.template interpolate_history<false>(
              time, values + System::local_state_count);
      }
      for (int row = launch.first_rows[save_index]; row < launch.first_rows[save_index + 1];
           ++row) {
        if constexpr (System::is_spatial) system.interpolate_variables(row, values);
        add_row(row);
      }
    }

    PLUME_INLINE void add_row(int row) {
      Number intermediates[Equations::intermediate_count + 1];
      Number results[1 + Equations::carried_count + 2 * Equations::term_count];
      Equations::evaluate_likelihood(system, 1.0 * row, values, intermediates, results);
      total_log_density = total_log_density + results[0];
      for (int i = 0; i < Equations::carried_count; ++i) values[slot_count + i] = results[1 + i];
      if constexpr (has_gradients) {
        for (int term = 0; term < Equations::term_count; ++term) {
          const Number& mean = results[1 + Equations::carried_count + 2 * term];
          const Number& sd = results[2 + Equations::carried_count + 2 * term];
          const Value weight = Value(1) / (sd.value * sd.value);
          for (int i = 0; i < unknown_count; ++i) {
            const Value mean_term = weight * mean.slope[i];
            const Value sd_term = (weight + weight) * sd.slope[i];
            for (int j = 0; j <= i; ++j)
              geometry.metric[i][j] =
                  fma(mean_term, mean.slope[j], fma(sd_term, sd.slope[j], geometry.metric[i][j]));
          }
        }
      }
    }

    const SampleArguments& launch;
    System& system;
    PointGeometry& geometry;
    Number total_log_density{0};
    Number values[slot_count + Equations::carried_count];
  };

  const SampleArguments& launch_;
  Workspace<Number> workspace_;
};

}  // namespace plume::kernel
