// One component under a Q times integrated Wiener prior: x[i] = h^i u^(i) / i!.
// AdaptiveMeshGenerator also uses it, on the host.
#pragma once

#include "base/scalar.hpp"

namespace plume::kernel {

// The steady-state gain of the prior's Kalman recursion when the derivative is observed exactly.
template <int Q>
PLUME_INLINE constexpr double get_steady_gain(int i) {
  constexpr double gains[4][5] = {
      {0.5, 1},
      {0.39433756729740643, 1, 0.6339745962155614},
      {0.3560368568311918, 1, 0.8637788590128493, 0.24870463909251328},
      {0.33208849918721145, 1, 1.0219623659134942, 0.44439726274537555, 0.07246680518381456}};
  return gains[Q - 1][i];
}

template <class Number, int Q>
struct Nordsieck {
  using Real = RealOf<Number>;
  Number x[Q + 1];

  // Multiplies by the Pascal matrix, and returns the state. The state is summed from the smallest
  // term up, so it is rounded once.
  PLUME_INLINE Number predict_step() {
    PLUME_UNROLL
    for (int pass = 0; pass < Q; ++pass) {
      PLUME_UNROLL
      for (int i = Q - 1; i >= pass; --i) x[i] = x[i] + x[i + 1];
    }
    return x[0];
  }

  // Conditions on the derivative at the predicted state, and returns the innovation.
  PLUME_INLINE Number apply_update(Number step, Number derivative) {
    const Number innovation = fma(step, derivative, -x[1]);
    x[1] = step * derivative;
    PLUME_UNROLL
    for (int i = 0; i <= Q; ++i) {
      if (i != 1) x[i] = fma(Number(static_cast<Real>(get_steady_gain<Q>(i))), innovation, x[i]);
    }
    return innovation;
  }

  // Equivalent to apply_update() followed by predict_step(). Only the last operation on each term
  // depends on `derivative`, which halves the latency between consecutive steps.
  PLUME_INLINE Number update_and_predict(Number step, Number derivative) {
    const Number innovation = fma(step, derivative, -x[1]);
    Nordsieck<double, Q> gain;
    PLUME_UNROLL
    for (int i = 0; i <= Q; ++i) gain.x[i] = get_steady_gain<Q>(i);
    gain.predict_step();
    predict_step();
    PLUME_UNROLL
    for (int i = 0; i <= Q; ++i) x[i] = fma(Number(static_cast<Real>(gain.x[i])), innovation, x[i]);
    return innovation;
  }

  PLUME_INLINE void rescale_step(double ratio) {
    double power = 1;
    PLUME_UNROLL
    for (int i = 1; i <= Q; ++i) {
      power *= ratio;
      x[i] = x[i] * Number(static_cast<Real>(power));
    }
  }

  // The state `offset` steps from the current knot.
  [[nodiscard]] PLUME_INLINE Number evaluate_at(Number offset) const {
    Number value = x[Q];
    PLUME_UNROLL
    for (int i = Q - 1; i >= 0; --i) value = fma(value, offset, x[i]);
    return value;
  }

  // Returns a bound on the state's change within one step of offset 0.
  [[nodiscard]] PLUME_INLINE Number get_radius() const {
    Number radius = fabs(x[1]);
    PLUME_UNROLL
    for (int i = 2; i <= Q; ++i) radius = radius + fabs(x[i]);
    return radius;
  }

  // Returns the state's magnitude plus its approximate change over `step_count` steps.
  [[nodiscard]] PLUME_INLINE Number get_size(int step_count) const {
    return fma(get_radius(), Number(static_cast<Real>(step_count)), fabs(x[0]));
  }

  // The step times the derivative, at an offset.
  [[nodiscard]] PLUME_INLINE Number get_slope(Number offset) const {
    Number slope(0);
    PLUME_UNROLL
    for (int i = Q; i >= 1; --i) slope = fma(slope, offset, x[i] * Number(static_cast<Real>(i)));
    return slope;
  }

  // Start-up is collocation inside the first step, at the offsets j / Q for j < Q. Call reset_to();
  // then, for each iteration, pass the derivative at evaluate_at(get_startup_offset(iteration)) to
  // apply_collocation(). Iteration 0 is at the knot; each of the Q sweeps over the other nodes then
  // gains one order. Unlike a Taylor series it needs only function values, so it also works where
  // higher derivatives are infinite.
  static constexpr int startup_iteration_count = 1 + Q * (Q - 1);
  static PLUME_INLINE int get_startup_node(int iteration) {
    return iteration == 0 ? 0 : 1 + (iteration - 1) % (Q > 1 ? Q - 1 : 1);
  }
  static PLUME_INLINE double get_startup_offset(int iteration) {
    return static_cast<double>(get_startup_node(iteration)) / Q;
  }

  PLUME_INLINE void reset_to(Number state) {
    x[0] = state;
    PLUME_UNROLL
    for (int i = 1; i <= Q; ++i) x[i] = Number(0);
  }

  // Corrects the slope at the node of `iteration`, and leaves it unchanged at the other nodes.
  PLUME_INLINE void apply_collocation(int iteration, Number step, Number derivative) {
    double lagrange[Q] = {1};
    PLUME_UNROLL
    for (int other_node = 0; other_node < Q; ++other_node) {
      if (iteration == 0 || other_node == get_startup_node(iteration)) continue;
      PLUME_UNROLL
      for (int i = Q - 1; i >= 0; --i) {
        lagrange[i] = ((i > 0 ? lagrange[i - 1] * Q : 0) - lagrange[i] * other_node) /
                      (get_startup_node(iteration) - other_node);
      }
    }
    const Number residual =
        step * derivative - get_slope(Number(static_cast<Real>(get_startup_offset(iteration))));
    PLUME_UNROLL
    for (int i = 1; i <= Q; ++i) {
      x[i] = fma(residual, Number(static_cast<Real>(lagrange[i - 1] / i)), x[i]);
    }
  }
};

}  // namespace plume::kernel
