// Arithmetic on packs that the compiler's vector extensions do not provide.
#pragma once

#include "cpu/pack.hpp"

namespace plume::kernel {

// Lane-wise functions of one register. For g++, which does not reliably vectorise these loops, the
// overloads below use one instruction instead.
namespace native {

template <class Vector>
inline constexpr int lane_count = sizeof(Vector) / sizeof(Vector{}[0]);

template <class Vector>
PLUME_INLINE Vector fma(Vector a, Vector b, Vector c) {
  PLUME_UNROLL
  for (int i = 0; i < lane_count<Vector>; ++i) c[i] = kernel::fma(a[i], b[i], c[i]);
  return c;
}
template <class Vector>
PLUME_INLINE Vector sqrt(Vector a) {
  PLUME_UNROLL
  for (int i = 0; i < lane_count<Vector>; ++i) a[i] = kernel::sqrt(a[i]);
  return a;
}
template <class Vector>
PLUME_INLINE Vector multiply_low(Vector a, Vector b) {
  return (a & 0xFFFFFFFFU) * (b & 0xFFFFFFFFU);
}

#if defined(__x86_64__) && !defined(__clang__)
// `...` holds the builtin's arguments after its operands: AVX-512's masks and rounding mode.
#define PLUME_X86(T, count, fma_builtin, sqrt_call, ...)                                    \
  PLUME_INLINE VectorOf<T, count>::Type fma(                                                \
      VectorOf<T, count>::Type a, VectorOf<T, count>::Type b, VectorOf<T, count>::Type c) { \
    return __builtin_ia32_##fma_builtin(a, b, c __VA_OPT__(, ) __VA_ARGS__);                \
  }                                                                                         \
  PLUME_INLINE VectorOf<T, count>::Type sqrt(VectorOf<T, count>::Type a) {                  \
    return __builtin_ia32_##sqrt_call;                                                      \
  }
#define PLUME_X86_MULTIPLY(count, builtin, ...)                                              \
  PLUME_INLINE VectorOf<Uint64, count>::Type multiply_low(VectorOf<Uint64, count>::Type a,   \
                                                          VectorOf<Uint64, count>::Type b) { \
    using Halves = VectorOf<int, 2 * (count)>::Type;                                         \
    return VectorOf<Uint64, count>::Type(                                                    \
        __builtin_ia32_##builtin(Halves(a), Halves(b) __VA_OPT__(, ) __VA_ARGS__));          \
  }
PLUME_X86_MULTIPLY(2, pmuludq128)
#ifdef __AVX2__
PLUME_X86(float, 4, vfmaddps, sqrtps(a))
PLUME_X86(float, 8, vfmaddps256, sqrtps256(a))
PLUME_X86(double, 4, vfmaddpd256, sqrtpd256(a))
PLUME_X86_MULTIPLY(4, pmuludq256)
#endif
#ifdef __AVX512F__
PLUME_X86(float, 16, vfmaddps512_mask, sqrtps512_mask(a, a, -1, 4), -1, 4)
PLUME_X86(double, 8, vfmaddpd512_mask, sqrtpd512_mask(a, a, -1, 4), -1, 4)
PLUME_X86_MULTIPLY(8, pmuludq512_mask, VectorOf<Int64, 8>::Type{}, -1)
#endif
#undef PLUME_X86
#undef PLUME_X86_MULTIPLY
#endif

}  // namespace native

template <class T, int LaneCount>
PLUME_INLINE Pack<T, LaneCount> fma(Pack<T, LaneCount> a, Pack<T, LaneCount> b,
                                    Pack<T, LaneCount> c) {
#ifdef PLUME_NO_FMA
  return a * b + c;
#else
  return map_registers(
      [](auto x, auto y, auto z) PLUME_INLINE_LAMBDA { return native::fma(x, y, z); }, a, b, c);
#endif
}

template <class T, int LaneCount>
PLUME_INLINE Pack<T, LaneCount> sqrt(Pack<T, LaneCount> a) {
  return map_registers([](auto x) PLUME_INLINE_LAMBDA { return native::sqrt(x); }, a);
}

template <int LaneCount>
PLUME_INLINE Pack<Uint64, LaneCount> multiply_low(Pack<Uint64, LaneCount> a,
                                                  Pack<Uint64, LaneCount> b) {
  return map_registers(
      [](auto x, auto y) PLUME_INLINE_LAMBDA { return native::multiply_low(x, y); }, a, b);
}

template <int LaneCount>
PLUME_INLINE Uint64 get_less_mask(Pack<double, LaneCount> a, Pack<double, LaneCount> b) {
  if constexpr (Pack<double, LaneCount>::is_split) {
    return get_less_mask(a.low, b.low) | get_less_mask(a.high, b.high) << (LaneCount / 2);
  } else {
#if defined(__AVX512F__)
    return __builtin_ia32_cmppd512_mask(a.vector, b.vector, 1, 0xFF, 4);
#elif defined(__AVX2__)
    return __builtin_ia32_movmskpd256(reinterpret_cast<decltype(a.vector)>(a.vector < b.vector));
#else
    return (a.vector[0] < b.vector[0] ? 1 : 0) | (a.vector[1] < b.vector[1] ? 2 : 0);
#endif
  }
}

// NaN counts as nonzero.
template <class T, int LaneCount>
PLUME_INLINE bool is_all_zero(Pack<T, LaneCount> a) {
  using DoublePack = Pack<double, LaneCount>;
  if constexpr (Pack<T, LaneCount>::is_split) {
    return is_all_zero(select_equal(a.low, typename Pack<T, LaneCount>::Half(T(0)), a.high, a.low));
  } else {
    return get_less_mask(DoublePack(0.0),
                         convert_to<DoublePack>(select_equal(a, Pack<T, LaneCount>(T(0)), a,
                                                             Pack<T, LaneCount>(T(1))))) == 0;
  }
}

template <int LaneCount>
PLUME_INLINE Pack<double, LaneCount> fabs(Pack<double, LaneCount> a) {
  using Bits = Pack<Uint64, LaneCount>;
  return reinterpret_bits<Pack<double, LaneCount>>(reinterpret_bits<Bits>(a) & Bits(~0ULL >> 1));
}
template <int LaneCount>
PLUME_INLINE Pack<float, LaneCount> fabs(Pack<float, LaneCount> a) {
  using Bits = Pack<Uint32, LaneCount>;
  return reinterpret_bits<Pack<float, LaneCount>>(reinterpret_bits<Bits>(a) & Bits(~0U >> 1));
}

}  // namespace plume::kernel
