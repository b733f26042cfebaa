// A dual number with derivatives in `DirectionCount` directions. Propagated through a solve, it
// gives the exact forward sensitivities of the computed trajectory.
#pragma once

#include "base/lanes.hpp"

namespace plume::kernel {

template <class Value, int DirectionCount>
struct Dual {
  Value value;  // must be the first member: get_lane() reads it at offset 0
  Value slope[DirectionCount];

  Dual() = default;
  template <class Constant>
  PLUME_INLINE explicit Dual(Constant constant) : value(constant) {
    for (int i = 0; i < DirectionCount; ++i) slope[i] = Value(0);
  }
};

template <class V, int DirectionCount>
struct Traits<Dual<V, DirectionCount>> {
  using Real = RealOf<V>;
  using Value = V;
  template <class T>
  using Rebind = kernel::Rebind<V, T>;
  static constexpr int lane_count = Traits<V>::lane_count;

  template <class T>
  static PLUME_INLINE Dual<V, DirectionCount> load(const T* source) {
    return Dual<V, DirectionCount>(Traits<V>::load(source));
  }
  template <class T>
  static PLUME_INLINE void store(T* destination, const Dual<V, DirectionCount>& number) {
    Traits<V>::store(destination, number.value);
  }
};

template <int DirectionCount, class Value, class SlopeFunction>
PLUME_INLINE Dual<Value, DirectionCount> make_dual(Value value, SlopeFunction get_slope) {
  Dual<Value, DirectionCount> result;
  result.value = value;
  for (int i = 0; i < DirectionCount; ++i) result.slope[i] = get_slope(i);
  return result;
}

// Returns slope * rate, or 0 where `slope` is 0, even if `rate` is not finite.
template <class Value>
PLUME_INLINE Value apply_chain_rule(Value slope, Value rate) {
  return select_equal(slope, Value(0), slope, slope * rate);
}

template <class V>
PLUME_INLINE V digamma(V x) {
  const V pi(static_cast<RealOf<V>>(3.141592653589793));
  V sum = select_less(x, V(0), -pi / tan(pi * x), V(0));
  x = select_less(x, V(0), V(1) - x, x);
  for (int i = 0; i < 10; ++i, x = x + V(1)) sum = sum - V(1) / x;
  const V r = V(1) / (x * x);
  return sum + log(x) - V(1) / (x + x) - r * (V(1) / V(12) - r * (V(1) / V(120) - r / V(252)));
}

#define PLUME_DUAL          \
  template <class V, int N> \
  PLUME_INLINE Dual<V, N>
#define PLUME_SLOPES(value, get_slope) \
  make_dual<N>(value, [&](int i) PLUME_INLINE_LAMBDA { return get_slope; })

PLUME_DUAL operator-(const Dual<V, N>& a) { return PLUME_SLOPES(-a.value, -a.slope[i]); }
PLUME_DUAL operator+(const Dual<V, N>& a, const Dual<V, N>& b) {
  return PLUME_SLOPES(a.value + b.value, a.slope[i] + b.slope[i]);
}
PLUME_DUAL operator-(const Dual<V, N>& a, const Dual<V, N>& b) {
  return PLUME_SLOPES(a.value - b.value, a.slope[i] - b.slope[i]);
}
PLUME_DUAL operator*(const Dual<V, N>& a, const Dual<V, N>& b) {
  return PLUME_SLOPES(a.value * b.value, fma(a.slope[i], b.value, a.value * b.slope[i]));
}
PLUME_DUAL operator/(const Dual<V, N>& a, const Dual<V, N>& b) {
  const V y = a.value / b.value;
  const V inverse = V(1) / b.value;
  // A denominator that has overflowed, as in 1/cosh(x)^2, has NaN slopes; the quotient's are 0.
  return PLUME_SLOPES(y, apply_chain_rule(inverse, fma(-y, b.slope[i], a.slope[i])));
}
PLUME_DUAL fma(const Dual<V, N>& a, const Dual<V, N>& b, const Dual<V, N>& c) {
  return PLUME_SLOPES(fma(a.value, b.value, c.value),
                      fma(a.slope[i], b.value, fma(a.value, b.slope[i], c.slope[i])));
}

#define PLUME_SELECT(name)                                                                  \
  PLUME_DUAL name(const Dual<V, N>& a, const Dual<V, N>& b, const Dual<V, N>& true_value,   \
                  const Dual<V, N>& false_value) {                                          \
    return PLUME_SLOPES(name(a.value, b.value, true_value.value, false_value.value),        \
                        name(a.value, b.value, true_value.slope[i], false_value.slope[i])); \
  }
PLUME_SELECT(select_less)
PLUME_SELECT(select_less_equal)
PLUME_SELECT(select_equal)
PLUME_DUAL maximum(const Dual<V, N>& a, const Dual<V, N>& b) { return select_less(a, b, b, a); }
PLUME_DUAL minimum(const Dual<V, N>& a, const Dual<V, N>& b) { return select_less(b, a, b, a); }

// Defines y = name(x) with the derivative dy/dx.
#define PLUME_RULE(name, dy_dx)                                 \
  PLUME_DUAL name(const Dual<V, N>& a) {                        \
    const V x = a.value;                                        \
    const V y = name(x);                                        \
    [[maybe_unused]] const V one(1);                            \
    const V rate = dy_dx;                                       \
    return PLUME_SLOPES(y, apply_chain_rule(a.slope[i], rate)); \
  }
#define PLUME_REAL(number) V(static_cast<RealOf<V>>(number))
PLUME_RULE(fabs, select_less(x, V(0), -one, one))
PLUME_RULE(sqrt, one / (y + y))
PLUME_RULE(cbrt, one / (V(3) * y * y))
PLUME_RULE(exp, y)
PLUME_RULE(exp2, PLUME_REAL(0.6931471805599453) * y)
PLUME_RULE(expm1, y + one)
PLUME_RULE(log, one / x)
PLUME_RULE(log2, PLUME_REAL(1.4426950408889634) / x)
PLUME_RULE(log10, PLUME_REAL(0.4342944819032518) / x)
PLUME_RULE(log1p, one / (one + x))
PLUME_RULE(sin, cos(x))
PLUME_RULE(cos, -sin(x))
PLUME_RULE(tan, fma(y, y, one))
PLUME_RULE(asin, one / sqrt(fma(-x, x, one)))
PLUME_RULE(acos, -one / sqrt(fma(-x, x, one)))
PLUME_RULE(atan, one / fma(x, x, one))
PLUME_RULE(sinh, cosh(x))
PLUME_RULE(cosh, sinh(x))
PLUME_RULE(tanh, fma(-y, y, one))
PLUME_RULE(asinh, one / sqrt(fma(x, x, one)))
PLUME_RULE(acosh, one / sqrt(fma(x, x, -one)))
PLUME_RULE(atanh, one / fma(-x, x, one))
PLUME_RULE(erf, PLUME_REAL(1.1283791670955126) * exp(-x * x))
PLUME_RULE(erfc, PLUME_REAL(-1.1283791670955126) * exp(-x * x))
PLUME_RULE(tgamma, digamma(x) * y)
PLUME_RULE(lgamma, digamma(x))
PLUME_RULE(floor, V(0))
PLUME_RULE(ceil, V(0))
PLUME_RULE(round, V(0))
PLUME_RULE(trunc, V(0))
PLUME_RULE(rint, V(0))

// Defines y = name(x, z) with the partial derivatives dy/dx and dy/dz.
#define PLUME_BINARY_RULE(name, dy_dx, dy_dz)                                            \
  PLUME_DUAL name(const Dual<V, N>& a, const Dual<V, N>& b) {                            \
    const V x = a.value;                                                                 \
    const V z = b.value;                                                                 \
    const V y = name(x, z);                                                              \
    const V rate_x = dy_dx;                                                              \
    const V rate_z = dy_dz;                                                              \
    return PLUME_SLOPES(                                                                 \
        y, apply_chain_rule(a.slope[i], rate_x) + apply_chain_rule(b.slope[i], rate_z)); \
  }
PLUME_BINARY_RULE(pow, select_equal(x, V(0), select_equal(z, V(1), z, x), (z * y) / x),
                  select_equal(y, V(0), y, log(x) * y))
PLUME_BINARY_RULE(atan2, z / fma(x, x, (z * z)), -x / fma(x, x, (z * z)))
PLUME_BINARY_RULE(hypot, x / y, z / y)
PLUME_BINARY_RULE(fmod, V(1), (y - x) / z)
PLUME_BINARY_RULE(remainder, V(1), (y - x) / z)
PLUME_BINARY_RULE(copysign, select_equal(x, y, V(1), V(-1)), V(0))
PLUME_BINARY_RULE(fdim, select_less(z, x, V(1), V(0)), select_less(z, x, V(-1), V(0)))

PLUME_DUAL propagate_slopes(const Dual<V, N>& value, const Dual<V, N>& rate,
                            const Dual<V, N>& argument) {
  return PLUME_SLOPES(value.value, rate.value * argument.slope[i]);
}

template <int Degree, class V, int N, class Index>
PLUME_INLINE Dual<V, N> evaluate_lane_polynomials(const Dual<V, N>* coefficients, Index slots,
                                                  Int64 stride, const Dual<V, N>& x) {
  const V* values = &coefficients->value;
  const V rate = evaluate_lane_polynomials<Degree, true>(values, slots, stride * (N + 1), x.value);
  return PLUME_SLOPES(evaluate_lane_polynomials<Degree>(values, slots, stride * (N + 1), x.value),
                      fma(rate, x.slope[i],
                          evaluate_lane_polynomials<Degree>(coefficients->slope + i, slots,
                                                            stride * (N + 1), x.value)));
}

#undef PLUME_BINARY_RULE
#undef PLUME_REAL
#undef PLUME_RULE
#undef PLUME_SELECT
#undef PLUME_SLOPES
#undef PLUME_DUAL

template <class V, int N>
PLUME_INLINE V get_primal(const Dual<V, N>& number) {
  return number.value;
}

template <class V, int N>
PLUME_INLINE bool is_all_zero(const Dual<V, N>& number) {
  return is_all_zero(number.value);
}

}  // namespace plume::kernel
