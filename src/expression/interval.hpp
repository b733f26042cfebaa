// Interval arithmetic on graph nodes. The bounds are ordinary expressions, so the interpreter and
// the kernels both evaluate them.
#pragma once

#include "expression/term.hpp"

namespace plume {

struct Interval {
  Term low, high;

  [[nodiscard]] bool is_point() const { return low.id == high.id; }
  [[nodiscard]] Term get_width() const { return is_point() ? low.make_constant(0) : high - low; }
  /// The largest absolute value in the interval.
  [[nodiscard]] Term get_magnitude() const;
  /// The smallest absolute value in the interval.
  [[nodiscard]] Term get_mignitude() const;
};

/// Both return `a` where `b` is NaN.
Term minimum(Term a, Term b);
Term maximum(Term a, Term b);
Term is_finite(Term a);

Interval make_hull(Term a, Term b);
Interval make_hull(const Interval& a, const Interval& b);
Interval choose(Term condition, const Interval& if_true, const Interval& if_false);

/// The range of `op` over its operands' ranges, for every operation of one or two operands except
/// those on tables and space. Arguments outside the operation's domain are clamped to it.
Interval apply_to_intervals(Op op, const Interval& a, const Interval& b);

/// The range of a*a, which is tighter than that of a product of independent factors.
Interval square_interval(const Interval& a);

/// The range of the comparison `op` of a with b, given the range of a - b.
Interval compare_with_zero(Op op, const Interval& difference);

}  // namespace plume
