// The <cmath> functions on packs, from SLEEF, declared here so that users do not need its headers.
// These are the deterministic variants: in the others, one lane's argument can change the low-order
// bits of the other lanes' results.
#pragma once

#include "cpu/pack.hpp"

#if defined(__AVX512F__)
#define PLUME_SLEEF_DOUBLE(name, accuracy) Sleef_finz_##name##d8_##accuracy##avx512f
#define PLUME_SLEEF_FLOAT(name, accuracy) Sleef_finz_##name##f16_##accuracy##avx512f
#elif defined(__AVX2__)
#define PLUME_SLEEF_DOUBLE(name, accuracy) Sleef_finz_##name##d4_##accuracy##avx2
#define PLUME_SLEEF_FLOAT(name, accuracy) Sleef_finz_##name##f8_##accuracy##avx2
#elif defined(__x86_64__)
#define PLUME_SLEEF_DOUBLE(name, accuracy) Sleef_cinz_##name##d2_##accuracy##sse2
#define PLUME_SLEEF_FLOAT(name, accuracy) Sleef_cinz_##name##f4_##accuracy##sse2
#else
#define PLUME_SLEEF_DOUBLE(name, accuracy) Sleef_finz_##name##d2_##accuracy##advsimd
#define PLUME_SLEEF_FLOAT(name, accuracy) Sleef_finz_##name##f4_##accuracy##advsimd
#endif

namespace plume::kernel {

using DoubleRegister = VectorOf<double, register_bytes / 8>::Type;
using FloatRegister = VectorOf<float, register_bytes / 4>::Type;

#define PLUME_SLEEF(name, accuracy, double_parameters, float_parameters)              \
  extern "C" __attribute__((const)) DoubleRegister PLUME_SLEEF_DOUBLE(name, accuracy) \
      double_parameters;                                                              \
  extern "C" __attribute__((const)) FloatRegister PLUME_SLEEF_FLOAT(name, accuracy)   \
      float_parameters;                                                               \
  template <class T, int LaneCount, class... Others>                                  \
  PLUME_INLINE Pack<T, LaneCount> name(Pack<T, LaneCount> a, Others... other_packs) { \
    return map_registers(                                                             \
        [](auto... x) PLUME_INLINE_LAMBDA {                                           \
          if constexpr (sizeof(T) == 8) {                                             \
            return PLUME_SLEEF_DOUBLE(name, accuracy)(x...);                          \
          } else {                                                                    \
            return PLUME_SLEEF_FLOAT(name, accuracy)(x...);                           \
          }                                                                           \
        },                                                                            \
        a, other_packs...);                                                           \
  }
#define PLUME_UNARY(name, accuracy) PLUME_SLEEF(name, accuracy, (DoubleRegister), (FloatRegister))
#define PLUME_BINARY(name, accuracy) \
  PLUME_SLEEF(name, accuracy, (DoubleRegister, DoubleRegister), (FloatRegister, FloatRegister))
PLUME_UNARY_FUNCTIONS(PLUME_UNARY)
PLUME_BINARY_FUNCTIONS(PLUME_BINARY)
#undef PLUME_UNARY
#undef PLUME_BINARY
#undef PLUME_SLEEF

}  // namespace plume::kernel
