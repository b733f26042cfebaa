// The operations of a number type, for one realisation stored in a float or a double.
//
// Kernels are compiled without implicit contraction and call fma() explicitly, so a realisation's
// result is bit-identical in any lane or thread.
#pragma once

#include "base/functions.hpp"
#include "base/platform.hpp"

#ifdef __CUDACC__
#define PLUME_LIBM(name) ::name
#else
#define PLUME_LIBM(name) __builtin_##name
#endif

namespace plume::kernel {

// Describes a number type. Rebind<T> holds one T per lane of that type.
template <class Number>
struct Traits {
  using Real = Number;
  using Value = Number;  // without any derivatives
  template <class T>
  using Rebind = T;
  static constexpr int lane_count = 1;

  template <class T>
  static PLUME_INLINE Number load(const T* source) {
    return static_cast<Number>(*source);
  }
  template <class T>
  static PLUME_INLINE void store(T* destination, Number value) {
    *destination = static_cast<T>(value);
  }
};

template <class Number>
using RealOf = typename Traits<Number>::Real;

template <class Number, class T>
using Rebind = typename Traits<Number>::template Rebind<T>;

template <class Real>
inline constexpr Real epsilon = sizeof(Real) == 8 ? Real(0x1p-52) : Real(0x1p-23);

// Below this magnitude, underflow reduces relative accuracy.
template <class Real>
inline constexpr Real underflow_threshold = sizeof(Real) == 8 ? Real(0x1p-970) : Real(0x1p-103);

#define PLUME_UNARY(name, accuracy)                                  \
  PLUME_INLINE double name(double a) { return PLUME_LIBM(name)(a); } \
  PLUME_INLINE float name(float a) { return PLUME_LIBM(name##f)(a); }
PLUME_UNARY_FUNCTIONS(PLUME_UNARY)
PLUME_UNARY(sqrt, )
PLUME_UNARY(fabs, )
#undef PLUME_UNARY

#define PLUME_BINARY(name, accuracy)                                              \
  PLUME_INLINE double name(double a, double b) { return PLUME_LIBM(name)(a, b); } \
  PLUME_INLINE float name(float a, float b) { return PLUME_LIBM(name##f)(a, b); }
PLUME_BINARY_FUNCTIONS(PLUME_BINARY)
#undef PLUME_BINARY

#ifdef PLUME_NO_FMA
PLUME_INLINE double fma(double a, double b, double c) { return a * b + c; }
PLUME_INLINE float fma(float a, float b, float c) { return a * b + c; }
#else
PLUME_INLINE double fma(double a, double b, double c) { return PLUME_LIBM(fma)(a, b, c); }
PLUME_INLINE float fma(float a, float b, float c) { return PLUME_LIBM(fmaf)(a, b, c); }
#endif

template <class T>
PLUME_INLINE T select_less(T a, T b, T true_value, T false_value) {
  return a < b ? true_value : false_value;
}
template <class T>
PLUME_INLINE T select_less_equal(T a, T b, T true_value, T false_value) {
  return a <= b ? true_value : false_value;
}
template <class T>
PLUME_INLINE T select_equal(T a, T b, T true_value, T false_value) {
  return a == b ? true_value : false_value;
}
template <class T>
PLUME_INLINE T maximum(T a, T b) {
  return a < b ? b : a;
}
template <class T>
PLUME_INLINE T minimum(T a, T b) {
  return b < a ? b : a;
}

template <class T>
PLUME_INLINE bool is_all_zero(T a) {
  return a == T(0);
}

// Converts the value to type `To`.
template <class To, class From>
PLUME_INLINE To convert_to(From source) {
  return static_cast<To>(source);
}

// Reinterprets the bits as type `To`.
template <class To, class From>
PLUME_INLINE To reinterpret_bits(From source) {
  To destination;
  PLUME_LIBM(memcpy)(&destination, &source, sizeof destination);
  return destination;
}

template <class Real>
PLUME_INLINE Real get_quiet_nan() {
  return reinterpret_bits<float>(0x7FC00000U);
}

template <class Real>
PLUME_INLINE Real get_infinity() {
  return reinterpret_bits<float>(0x7F800000U);
}

// Returns the value without derivatives.
template <class T>
PLUME_INLINE T get_primal(T value) {
  return value;
}

// Returns `value` with derivatives equal to `rate` times those of `argument`. For a type without
// derivatives, returns `value` unchanged.
template <class T>
PLUME_INLINE T propagate_slopes(T value, T /*rate*/, T /*argument*/) {
  return value;
}

// The 64-bit product of the low halves.
PLUME_INLINE Uint64 multiply_low(Uint64 a, Uint64 b) {
  return static_cast<Uint64>(static_cast<Uint32>(a)) * static_cast<Uint32>(b);
}

}  // namespace plume::kernel
