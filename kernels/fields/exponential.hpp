// One mode of v' = L v + N, with L integrated exactly by the factor exp(L t).
#pragma once

#include "base/nordsieck.hpp"
#include "fields/fourier.hpp"

namespace plume::kernel {

// phi[0] = exp(z), and phi[k + 1] = (phi[k] - 1/k!) / z. That recurrence suffers cancellation for
// |z| < 1, so there a series gives the last function and the reverse recurrence gives the others.
template <class Number, int PhiCount>
PLUME_NOINLINE void compute_phi_functions(Complex<Number> z, Complex<Number> (&phi)[PhiCount]) {
  using Real = RealOf<Number>;
  const Number squared_norm = z.get_squared_norm();
  const Number magnitude = exp(z.re);
  const Complex<Number> inverse = z.conjugate() * (Number(1) / maximum(squared_norm, Number(1)));
  phi[0] = {magnitude, Number(0)};
  if (!is_all_zero(z.im)) phi[0] = {magnitude * cos(z.im), magnitude * sin(z.im)};
  double factorial = 1;
  for (int k = 0; k + 1 < PhiCount; factorial *= ++k)
    phi[k + 1] =
        Complex<Number>{phi[k].re - Number(static_cast<Real>(1 / factorial)), phi[k].im} * inverse;
  Complex<Number> series{Number(1), Number(0)};  // k! phi[k]
  PLUME_NO_UNROLL
  for (int k = 18; k >= 0; --k) {
    series = series * z * Number(static_cast<Real>(1.0 / (k + 1)));
    series.re = series.re + Number(1);
    if (k >= PhiCount) continue;
    const Number scale(static_cast<Real>(1 / factorial));
    phi[k] = {select_less(squared_norm, Number(1), series.re * scale, phi[k].re),
              select_less(squared_norm, Number(1), series.im * scale, phi[k].im)};
    factorial /= maximum(k, 1);
  }
}

// x[0] is v. The other coefficients define the polynomial whose derivative interpolates the last Q
// values of h N.
template <class Number, int Q>
struct ExponentialMode {
  using Real = RealOf<Number>;
  using Value = Complex<Number>;
  Nordsieck<Number, Q> re, im;

  [[nodiscard]] PLUME_INLINE Value operator[](int i) const { return {re.x[i], im.x[i]}; }
  PLUME_INLINE void set_entry(int i, const Value& value) {
    re.x[i] = value.re;
    im.x[i] = value.im;
  }

  // For z = h L, weights[0] to weights[Q] are those of x[0] to x[Q] in v after `step_fraction` of a
  // step. weights[Q + 1] is that of an innovation in v after a full step.
  static PLUME_INLINE void compute_weights(Value z, double step_fraction, Value (&weights)[Q + 2]) {
    constexpr double innovation_coefficients[4][4] = {
        {1}, {0.5, 1}, {1.0 / 3, 1, 1}, {0.25, 11.0 / 12, 1.5, 1}};
    compute_phi_functions(z * Number(static_cast<Real>(step_fraction)), weights);
    Value innovation_weight = Value::make_zero();
    PLUME_UNROLL
    for (int i = 0; i < Q; ++i)
      innovation_weight =
          innovation_weight +
          weights[i + 2] * Number(static_cast<Real>(innovation_coefficients[Q - 1][i]));
    weights[Q + 1] = innovation_weight;
    double scale = 1;
    PLUME_UNROLL
    for (int i = 1; i <= Q; ++i)
      weights[i] = weights[i] * Number(static_cast<Real>(scale *= i * step_fraction));
  }

  // `apply_weight(i, value)` multiplies `value` by weight i.
  template <class ApplyWeight>
  [[nodiscard]] PLUME_INLINE Value extrapolate_value(ApplyWeight apply_weight) const {
    Value sum = apply_weight(Q, (*this)[Q]);
    PLUME_UNROLL
    for (int i = Q - 1; i >= 0; --i) sum = sum + apply_weight(i, (*this)[i]);
    return sum;
  }

  template <class ApplyWeight>
  PLUME_INLINE void predict_step(ApplyWeight apply_weight) {
    const Value predicted_value = extrapolate_value(apply_weight);
    re.predict_step();
    im.predict_step();
    set_entry(0, predicted_value);
  }

  // Applies the Adams update for `slope`, which is h N at the prediction. Returns the change in v.
  template <class ApplyWeight>
  PLUME_INLINE Value apply_update(const Value& slope, ApplyWeight apply_weight) {
    constexpr double gains[4][4] = {
        {1}, {1, 0.5}, {1, 0.75, 1.0 / 6}, {1, 11.0 / 12, 1.0 / 3, 1.0 / 24}};
    const Value innovation = slope - (*this)[1];
    const Value change = apply_weight(Q + 1, innovation);
    set_entry(0, (*this)[0] + change);
    set_entry(1, slope);
    PLUME_UNROLL
    for (int i = 2; i <= Q; ++i) {
      const Number gain(static_cast<Real>(gains[Q - 1][i - 1]));
      set_entry(i, {fma(gain, innovation.re, re.x[i]), fma(gain, innovation.im, im.x[i])});
    }
    return change;
  }

  // Re-expands the polynomial about the previous knot, where v was `previous_value`.
  PLUME_INLINE void shift_to_previous_knot(const Value& previous_value) {
    for (int pass = 0; pass < Q; ++pass) {
      for (int i = Q - 1; i >= pass; --i) set_entry(i, (*this)[i] - (*this)[i + 1]);
    }
    set_entry(0, previous_value);
  }
};

}  // namespace plume::kernel
