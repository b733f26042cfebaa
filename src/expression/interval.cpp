#include "expression/interval.hpp"

#include <cmath>
#include <numbers>

namespace plume {
namespace {

constexpr double pi = std::numbers::pi;

Interval map_increasing_op(Op op, const Interval& a) {
  return {a.low.apply_op(op), a.high.apply_op(op)};
}
Interval map_decreasing_op(Op op, const Interval& a) {
  return {a.high.apply_op(op), a.low.apply_op(op)};
}
Interval get_absolute_range(const Interval& a) { return {a.get_mignitude(), a.get_magnitude()}; }

Interval clamp_interval(const Interval& a, double low, double high) {
  const auto clamp_term = [&](Term x) {
    const Term clamped_term = maximum(x, x.make_constant(low));
    return high == HUGE_VAL ? clamped_term : minimum(clamped_term, x.make_constant(high));
  };
  return {clamp_term(a.low), clamp_term(a.high)};
}

// 1 if the interval contains phase + n*period for an integer n.
Term contains_phase(const Interval& a, double phase, double period) {
  const auto count_periods = [&](Term x) {
    return ((x - phase) * (1 / period)).apply_op(Op::floor);
  };
  return count_periods(a.low) < count_periods(a.high);
}

Interval enclose_sinusoid(Op op, const Interval& a) {
  const double peak_phase = op == Op::sin ? pi / 2 : 0;
  const Interval endpoint_range = make_hull(a.low.apply_op(op), a.high.apply_op(op));
  return {
      choose(contains_phase(a, peak_phase + pi, 2 * pi), a.low.make_constant(-1),
             endpoint_range.low),
      choose(contains_phase(a, peak_phase, 2 * pi), a.low.make_constant(1), endpoint_range.high)};
}

Interval make_unbounded_interval(Term term) {
  return {term.make_constant(-HUGE_VAL), term.make_constant(HUGE_VAL)};
}

// The hull of `op` at the corners of a and b.
Interval enclose_corners(Op op, const Interval& a, const Interval& b) {
  if (b.is_point()) return make_hull(a.high.apply_op(op, b.low), a.low.apply_op(op, b.low));
  if (a.is_point()) return make_hull(a.low.apply_op(op, b.high), a.low.apply_op(op, b.low));
  return make_hull(enclose_corners(op, {a.high, a.high}, b),
                   enclose_corners(op, {a.low, a.low}, b));
}

Interval enclose_product(const Interval& a, const Interval& b) {
  if (a.is_point() && !b.is_point()) return enclose_product(b, a);
  if (!b.is_point() || !b.low.is_constant()) return enclose_corners(Op::multiply, a, b);
  if (b.low.is_equal_to(0)) return b;
  const Interval scaled_range{a.low * b.low, a.high * b.low};
  return (*b.low.graph)[b.low.id].value > 0 ? scaled_range
                                            : Interval{scaled_range.high, scaled_range.low};
}

// A negative base gives NaN unless the exponent is an integer; the hull then ignores that corner.
Interval enclose_power(const Interval& base, const Interval& exponent) {
  const Interval corners = enclose_corners(Op::pow, base, exponent);
  if (base.is_point()) return corners;
  const Term min_magnitude_base = minimum(maximum(base.low, base.low.make_constant(0)), base.high);
  return make_hull(corners,
                   enclose_corners(Op::pow, {min_magnitude_base, min_magnitude_base}, exponent));
}

// fmod and remainder are a - n*b, with n a rounded quotient.
Interval enclose_remainder(Op op, const Interval& a, const Interval& b) {
  const Interval quotient =
      map_increasing_op(op == Op::fmod ? Op::trunc : Op::rint, enclose_corners(Op::divide, a, b));
  const Term bound = b.get_magnitude() * (op == Op::fmod ? 1 : 0.5);
  const Interval full_range{op == Op::fmod ? choose(a.low < 0, -bound, 0) : -bound, bound};
  return choose(quotient.low < quotient.high, full_range, enclose_corners(op, a, b));
}

Interval enclose_unary(Op op, const Interval& a) {
  switch (op) {
    case Op::materialise:
      return a;
    case Op::negate:
    case Op::erfc:
      return map_decreasing_op(op, a);
    case Op::acos:
      return map_decreasing_op(op, clamp_interval(a, -1, 1));
    case Op::asin:
    case Op::atanh:
      return map_increasing_op(op, clamp_interval(a, -1, 1));
    case Op::log:
    case Op::log2:
    case Op::log10:
    case Op::sqrt:
      return map_increasing_op(op, clamp_interval(a, 0, HUGE_VAL));
    case Op::log1p:
    case Op::acosh:
      return map_increasing_op(op, clamp_interval(a, op == Op::log1p ? -1 : 1, HUGE_VAL));
    case Op::sin:
    case Op::cos:
      return enclose_sinusoid(op, a);
    case Op::tan:
      return choose(contains_phase(a, pi / 2, pi), make_unbounded_interval(a.low),
                    map_increasing_op(op, a));
    case Op::fabs:
      return get_absolute_range(a);
    case Op::cosh:
      return map_increasing_op(op, get_absolute_range(a));
    case Op::tgamma:
    case Op::lgamma: {
      constexpr double argmin = 1.4616321449683623;  // of both, for positive arguments
      const Term interior_value =
          minimum(maximum(a.low, a.low.make_constant(argmin)), a.high).apply_op(op);
      return make_hull(make_hull(a.low.apply_op(op), a.high.apply_op(op)),
                       {interior_value, interior_value});
    }
    default:
      return map_increasing_op(op, a);
  }
}

}  // namespace

Term minimum(Term a, Term b) { return a.id == b.id ? a : a.apply_op(Op::minimum, b); }
Term maximum(Term a, Term b) { return a.id == b.id ? a : a.apply_op(Op::maximum, b); }
Term is_finite(Term a) { return a.apply_op(Op::fabs) < HUGE_VAL; }

Term Interval::get_magnitude() const {
  return is_point() ? low.apply_op(Op::fabs) : maximum(high, -low);
}

Term Interval::get_mignitude() const {
  return is_point() ? low.apply_op(Op::fabs) : maximum(maximum(low.make_constant(0), low), -high);
}

Interval make_hull(Term a, Term b) { return {minimum(a, b), maximum(a, b)}; }

Interval make_hull(const Interval& a, const Interval& b) {
  return {minimum(a.low, b.low), maximum(a.high, b.high)};
}

Interval choose(Term condition, const Interval& if_true, const Interval& if_false) {
  return {choose(condition, if_true.low, if_false.low),
          choose(condition, if_true.high, if_false.high)};
}

Interval square_interval(const Interval& a) {
  const Interval absolute_range = get_absolute_range(a);
  return {absolute_range.low * absolute_range.low, absolute_range.high * absolute_range.high};
}

Interval compare_with_zero(Op op, const Interval& difference) {
  const Term zero = difference.low.make_constant(0);
  if (op != Op::equal)
    return {difference.high.apply_op(op, zero), difference.low.apply_op(op, zero)};
  return {difference.get_magnitude() <= 0, difference.get_mignitude() <= 0};
}

Interval apply_to_intervals(Op op, const Interval& a, const Interval& b) {
  if (get_arity(op) == 1) return enclose_unary(op, a);
  const auto get_difference = [&] { return Interval{a.low - b.high, a.high - b.low}; };
  switch (op) {
    case Op::add:
    case Op::minimum:
    case Op::maximum:
      return {a.low.apply_op(op, b.low), a.high.apply_op(op, b.high)};
    case Op::subtract:
      return get_difference();
    case Op::fdim:
      return clamp_interval(get_difference(), 0, HUGE_VAL);
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return compare_with_zero(op, get_difference());
    case Op::multiply:
      return enclose_product(a, b);
    case Op::divide:
      return choose(0 < b.get_mignitude(), enclose_corners(op, a, b),
                    make_unbounded_interval(a.low));
    case Op::pow:
      return enclose_power(a, b);
    case Op::hypot:
      return enclose_corners(op, get_absolute_range(a), get_absolute_range(b));
    case Op::copysign:
      return enclose_corners(op, get_absolute_range(a), b);
    case Op::fmod:
    case Op::remainder:
      return enclose_remainder(op, a, b);
    default:
      return enclose_corners(op, a, b);
  }
}

}  // namespace plume
