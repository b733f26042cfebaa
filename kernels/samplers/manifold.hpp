// The samplers of Girolami and Calderhead (2011), on the Fisher metric G.
#pragma once

#include "samplers/chains.hpp"

namespace plume::kernel {

// A replica with its gradient, and the Cholesky factor L of its metric.
template <class Target>
struct ManifoldState {
  using Value = typename Target::Value;
  static constexpr int size = Target::unknown_count;
  using Vector = Value[size];

  typename Target::Point point;
  typename Target::PointGeometry geometry;
  Value factor[size][size];  // the diagonal is stored as reciprocals
  Value half_log_determinant;

  // Returns 1 where the solve failed.
  PLUME_NOINLINE Value evaluate_geometry(const Target& target) {
    const Value failure_mask = target.evaluate_density(point, 0, geometry);
    half_log_determinant = Value(0);
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j <= i; ++j) {
        Value residual = geometry.metric[i][j];
        for (int k = 0; k < j; ++k) residual = fma(-factor[i][k], factor[j][k], residual);
        factor[i][j] = j < i ? residual * factor[j][j] : Value(1) / sqrt(residual);
      }
      half_log_determinant = half_log_determinant - log(factor[i][i]);
    }
    return failure_mask;
  }

  PLUME_NOINLINE void assign_if(Value condition, const ManifoldState& other) {
    point.assign_if(condition, other.point);
    half_log_determinant = select(condition, other.half_log_determinant, half_log_determinant);
    for (int i = 0; i < size; ++i) {
      geometry.gradient[i] = select(condition, other.geometry.gradient[i], geometry.gradient[i]);
      for (int j = 0; j <= i; ++j) {
        geometry.metric[i][j] =
            select(condition, other.geometry.metric[i][j], geometry.metric[i][j]);
        factor[i][j] = select(condition, other.factor[i][j], factor[i][j]);
      }
    }
  }

  // Multiply x in place by the inverse of L, and by the inverse of its transpose.
  PLUME_NOINLINE void solve_lower_triangle(Vector& x) const {
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j < i; ++j) x[i] = fma(-factor[i][j], x[j], x[i]);
      x[i] = x[i] * factor[i][i];
    }
  }
  PLUME_NOINLINE void solve_upper_triangle(Vector& x) const {
    for (int i = size - 1; i >= 0; --i) {
      for (int j = i + 1; j < size; ++j) x[i] = fma(-factor[j][i], x[j], x[i]);
      x[i] = x[i] * factor[i][i];
    }
  }
  // Sets `out` to the inverse of G times x.
  PLUME_INLINE void solve_metric(const Vector& x, Vector& out) const {
    for (int i = 0; i < size; ++i) out[i] = x[i];
    solve_lower_triangle(out);
    solve_upper_triangle(out);
  }

  // x'Ax for a symmetric matrix, from its lower triangle.
  static PLUME_NOINLINE Value compute_quadratic_form(const Value (&matrix)[size][size],
                                                     const Vector& x) {
    Value sum(0);
    for (int i = 0; i < size; ++i) {
      Value row_sum = Value(0.5) * matrix[i][i] * x[i];
      for (int j = 0; j < i; ++j) row_sum = fma(matrix[i][j], x[j], row_sum);
      sum = fma(row_sum + row_sum, x[i], sum);
    }
    return sum;
  }
};

// The base of the transitions that cache the geometry at a chain's current point.
template <class Target>
class ManifoldTransition {
 public:
  PLUME_INLINE ManifoldTransition(const SampleArguments& /*launch*/, const Target& target)
      : target_(target) {}

  PLUME_INLINE void resume_chain(const typename Target::Point& point) {
    current_state_.point = point;
    current_state_.evaluate_geometry(target_);
  }

 protected:
  const Target& target_;
  ManifoldState<Target> current_state_;
};

// The simplified manifold Langevin sampler, with a new realisation for each proposal.
template <class Target>
class LangevinTransition : public ManifoldTransition<Target> {
 public:
  using Value = typename Target::Value;
  using Point = typename Target::Point;
  using ManifoldTransition<Target>::ManifoldTransition;

  PLUME_INLINE void advance_chain(Point& point, const TemperatureLevel& level, ChainRng<Value>& rng,
                                  MoveCounts<Value>& counts) {
    // The step is randomised: short steps let a chain leave regions where the drift overshoots.
    const Value step = Value(1.5 * level.step) * sqrt(rng.draw_uniform());
    Vector noise;
    rng.draw_normals(noise, size);
    current_state_.solve_upper_triangle(noise);
    ManifoldState<Target> proposal;
    compute_proposal_mean(current_state_, step, proposal.point.position);
    for (int i = 0; i < size; ++i)
      proposal.point.position[i] = fma(step, noise[i], proposal.point.position[i]);
    proposal.point.set_keys(rng.draw_key());
    counts.failure_count = proposal.evaluate_geometry(target_);
    counts.local_accept_count =
        rng.draw_acceptance(compute_log_flux(proposal, current_state_, step) -
                            compute_log_flux(current_state_, proposal, step));
    current_state_.assign_if(counts.local_accept_count, proposal);
    point = current_state_.point;
  }

 private:
  static constexpr int size = Target::unknown_count;
  using Vector = Value[size];

  static PLUME_INLINE void compute_proposal_mean(const ManifoldState<Target>& source, Value step,
                                                 Vector& mean) {
    source.solve_metric(source.geometry.gradient, mean);
    for (int i = 0; i < size; ++i)
      mean[i] = fma(Value(0.5) * step * step, mean[i], source.point.position[i]);
  }

  // Returns the log of the density at `source` times that of proposing `destination` from it.
  static PLUME_NOINLINE Value compute_log_flux(const ManifoldState<Target>& source,
                                               const ManifoldState<Target>& destination,
                                               Value step) {
    Vector deviation;
    compute_proposal_mean(source, step, deviation);
    for (int i = 0; i < size; ++i)
      deviation[i] = (destination.point.position[i] - deviation[i]) / step;
    return source.point.get_log_density(1) + source.half_log_determinant -
           Value(0.5) *
               ManifoldState<Target>::compute_quadratic_form(source.geometry.metric, deviation);
  }

  using ManifoldTransition<Target>::target_;
  using ManifoldTransition<Target>::current_state_;
};

// Riemannian Hamiltonian Monte Carlo by the generalised leapfrog. The realisation is fixed along a
// trajectory, and a new one is proposed before each trajectory.
template <class Target>
class HamiltonianTransition : public ManifoldTransition<Target> {
 public:
  using Value = typename Target::Value;
  using Point = typename Target::Point;
  using ManifoldTransition<Target>::ManifoldTransition;

  PLUME_INLINE void advance_chain(Point& point, const TemperatureLevel& level, ChainRng<Value>& rng,
                                  MoveCounts<Value>& counts) {
    ManifoldState<Target> proposal = current_state_;
    proposal.point.set_keys(rng.draw_key());
    proposal.evaluate_geometry(target_);
    current_state_.assign_if(rng.draw_acceptance(proposal.point.get_log_density(1) -
                                                 current_state_.point.get_log_density(1)),
                             proposal);
    proposal = current_state_;

    Vector momentum;
    rng.draw_normals(momentum, size);
    for (int i = size - 1; i >= 0; --i) {
      momentum[i] = momentum[i] / current_state_.factor[i][i];
      for (int j = 0; j < i; ++j)
        momentum[i] = fma(current_state_.factor[i][j], momentum[j], momentum[i]);
    }
    const Value initial_energy = compute_energy(proposal, momentum);
    const Value step = Value(level.step) * (rng.draw_uniform() + Value(0.5));
    const int step_count = level.step < 0.15 ? 10 : static_cast<int>(1.5 / level.step) + 1;
    Value squared_residual(0);
    differentiate_metric(proposal);
    for (int step_index = 0; step_index < step_count; ++step_index) {
      squared_residual =
          squared_residual + update_momentum(proposal, step, momentum, momentum_iteration_count);
      squared_residual =
          squared_residual + update_position(proposal, step, momentum, counts.failure_count);
      differentiate_metric(proposal);
      update_momentum(proposal, step, momentum, /*iteration_count=*/1);
    }
    // A leapfrog step is reversible only if its implicit equations converged.
    counts.local_accept_count =
        less(squared_residual, Value(1e-4)) *
        rng.draw_acceptance(initial_energy - compute_energy(proposal, momentum));
    current_state_.assign_if(counts.local_accept_count, proposal);
    point = current_state_.point;
  }

 private:
  static constexpr int size = Target::unknown_count;
  static constexpr int momentum_iteration_count = 12, position_iteration_count = 6;
  using Vector = Value[size];

  static PLUME_INLINE Value compute_energy(const ManifoldState<Target>& state,
                                           const Vector& momentum) {
    Vector velocity;
    state.solve_metric(momentum, velocity);
    return state.half_log_determinant - state.point.get_log_density(1) +
           Value(0.5) *
               ManifoldState<Target>::compute_quadratic_form(state.geometry.metric, velocity);
  }

  // Uses finite differences: nested dual numbers would cost as much at run time, and take far
  // longer to compile.
  PLUME_NOINLINE void differentiate_metric(const ManifoldState<Target>& state) {
    Value inverse_metric[size][size];
    for (int i = 0; i < size; ++i) {
      Vector unit_vector;
      for (int j = 0; j < size; ++j) unit_vector[j] = Value(i == j ? 1.0 : 0.0);
      state.solve_metric(unit_vector, inverse_metric[i]);
    }
    for (int k = 0; k < size; ++k) {
      Point perturbed_point = state.point;
      typename Target::PointGeometry geometry;
      perturbed_point.position[k] =
          perturbed_point.position[k] + Value(1e-4) / sqrt(state.geometry.metric[k][k]);
      const Value inverse_shift =
          Value(1) / (perturbed_point.position[k] - state.point.position[k]);
      target_.evaluate_density(perturbed_point, 0, geometry);
      static_force_[k] = state.geometry.gradient[k];
      for (int i = 0; i < size; ++i) {
        for (int j = 0; j <= i; ++j) {
          metric_derivatives_[k][i][j] =
              (geometry.metric[i][j] - state.geometry.metric[i][j]) * inverse_shift;
          static_force_[k] = fma(Value(i == j ? -0.5 : -1.0) * inverse_metric[i][j],
                                 metric_derivatives_[k][i][j], static_force_[k]);
        }
      }
    }
  }

  // A half step of the momentum: implicit if iteration_count > 1, else explicit. Returns the
  // squared norm of the last iteration's change.
  PLUME_NOINLINE Value update_momentum(const ManifoldState<Target>& state, Value step,
                                       Vector& momentum, int iteration_count) const {
    Vector initial_momentum;
    Vector change;
    for (int i = 0; i < size; ++i) initial_momentum[i] = momentum[i];
    for (int iteration = 0; iteration < iteration_count; ++iteration) {
      Vector velocity;
      state.solve_metric(momentum, velocity);
      for (int k = 0; k < size; ++k) {
        const Value force =
            fma(Value(0.5),
                ManifoldState<Target>::compute_quadratic_form(metric_derivatives_[k], velocity),
                static_force_[k]);
        change[k] = fma(Value(0.5) * step, force, initial_momentum[k]) - momentum[k];
        momentum[k] = momentum[k] + change[k];
      }
    }
    // Reuses initial_momentum as storage for the change in velocity.
    state.solve_metric(change, initial_momentum);
    return ManifoldState<Target>::compute_quadratic_form(state.geometry.metric, initial_momentum);
  }

  // An implicit step of the position. Returns the squared norm of the last iteration's change, plus
  // 1 where a solve failed.
  PLUME_NOINLINE Value update_position(ManifoldState<Target>& state, Value step,
                                       const Vector& momentum, Value& failure_mask) const {
    Vector midpoint;
    Vector change;
    state.solve_metric(momentum, midpoint);
    for (int i = 0; i < size; ++i)
      midpoint[i] = fma(Value(0.5) * step, midpoint[i], state.point.position[i]);
    Value step_failure_mask(0);
    for (int iteration = 0; iteration < position_iteration_count; ++iteration) {
      state.solve_metric(momentum, change);
      for (int i = 0; i < size; ++i) {
        change[i] = fma(Value(0.5) * step, change[i], midpoint[i]) - state.point.position[i];
        state.point.position[i] = state.point.position[i] + change[i];
      }
      step_failure_mask = maximum(step_failure_mask, state.evaluate_geometry(target_));
    }
    failure_mask = maximum(failure_mask, step_failure_mask);
    return step_failure_mask +
           ManifoldState<Target>::compute_quadratic_form(state.geometry.metric, change);
  }

  using ManifoldTransition<Target>::target_;
  using ManifoldTransition<Target>::current_state_;
  Value metric_derivatives_[size][size][size];  // the metric's derivative in each unknown
  Vector static_force_;                         // the force at zero momentum
};

}  // namespace plume::kernel
