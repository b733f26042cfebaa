// Operations that run separately in each lane, such as table searches.
#pragma once

#include "base/scalar.hpp"

namespace plume::kernel {

template <class Number>
PLUME_INLINE RealOf<Number> get_lane(const Number& number, int lane) {
  RealOf<Number> value;
  PLUME_LIBM(memcpy)(&value, reinterpret_cast<const char*>(&number) + lane * sizeof value,
                     sizeof value);
  return value;
}

template <class Number, class Function>
PLUME_INLINE Number make_from_lanes(Function function) {
  RealOf<Number> values[Traits<Number>::lane_count];
  for (int lane = 0; lane < Traits<Number>::lane_count; ++lane)
    values[lane] = static_cast<RealOf<Number>>(function(lane));
  return Traits<Number>::load(values);
}

template <class Number, class Value>
PLUME_INLINE void set_lane(Number& number, int lane, Value value) {
  const auto lane_value = static_cast<RealOf<Number>>(value);
  PLUME_LIBM(memcpy)(reinterpret_cast<char*>(&number) + lane * sizeof lane_value, &lane_value,
                     sizeof lane_value);
}

// Evaluates, in each lane, the polynomial with coefficients numbers[(slot + i) * stride] at x, or
// its derivative if `Derivative` is set.
template <int Degree, bool Derivative = false, class Number, class Index>
PLUME_INLINE Number evaluate_lane_polynomials(const Number* numbers, Index slots, Int64 stride,
                                              Number x) {
  using Real = RealOf<Number>;
  constexpr int lane_count = Traits<Number>::lane_count;
  Real values[lane_count];
  int lane_slots[lane_count];
  Traits<Number>::store(values, x);
  Traits<Index>::store(lane_slots, slots);
  PLUME_UNROLL
  for (int lane = 0; lane < lane_count; ++lane) {
    const Real* lane_coefficients =
        reinterpret_cast<const Real*>(numbers + lane_slots[lane] * stride) + lane;
    Real sum = lane_coefficients[Degree * stride * lane_count] * (Derivative ? Degree : 1);
    PLUME_UNROLL
    for (int i = Degree - 1; i >= (Derivative ? 1 : 0); --i)
      sum =
          fma(sum, values[lane], lane_coefficients[i * stride * lane_count] * (Derivative ? i : 1));
    values[lane] = sum;
  }
  return Traits<Number>::load(values);
}

// Returns a mask with one bit set for each lane in which a < b.
PLUME_INLINE Uint64 get_less_mask(double a, double b) { return a < b ? 1 : 0; }

PLUME_INLINE int find_lowest_bit(Uint64 bits) {
#ifdef __CUDACC__
  return __ffsll(static_cast<Int64>(bits)) - 1;
#else
  return __builtin_ctzll(bits);
#endif
}

// Converts a time, or a function of time alone, to the precision of the states. `Time` is one
// double on a shared mesh, and one double per lane otherwise.
template <class Number, class Time>
PLUME_INLINE Number convert_time(Time time) {
  if constexpr (Traits<Time>::lane_count == 1) {
    return Number(static_cast<RealOf<Number>>(time));
  } else {
    return Number(convert_to<typename Traits<Number>::Value>(time));
  }
}

// Returns the number of table knots at or before x. knots[0] is the knot count.
template <class Number>
PLUME_INLINE Number find_interval(const double* knots, Number x) {
  return make_from_lanes<Number>([&](int lane) PLUME_INLINE_LAMBDA {
    const RealOf<Number> value = get_lane(x, lane);
    int last_knot = 0;
    for (int remaining_count = static_cast<int>(knots[0]) + 1; remaining_count > 1;
         remaining_count -= remaining_count / 2) {
      const int middle_knot = last_knot + remaining_count / 2;
      last_knot =
          static_cast<RealOf<Number>>(knots[middle_knot]) <= value ? middle_knot : last_knot;
    }
    return last_knot;
  });
}

// As above. If `Number` is a scalar double, first tests the previous result, cached in `hint`.
template <class Number>
PLUME_INLINE Number find_interval(const double* knots, Number x, const double*& hint) {
  if constexpr (sizeof(Number) == sizeof(double) && Traits<Number>::lane_count == 1) {
    const double* last_knot = knots + static_cast<int>(knots[0]);
    if (!(hint > knots && hint < last_knot && hint[0] <= x && x < hint[1]))
      hint = knots + static_cast<int>(find_interval(knots, x));
    return static_cast<int>(hint - knots);
  } else {
    return find_interval(knots, x);
  }
}

template <class Number>
PLUME_INLINE Number get_entry(const double* column, Number row) {
  return make_from_lanes<Number>(
      [&](int lane) PLUME_INLINE_LAMBDA { return column[static_cast<int>(get_lane(row, lane))]; });
}

}  // namespace plume::kernel
