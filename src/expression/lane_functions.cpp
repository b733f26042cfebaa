#include "expression/lane_functions.hpp"

#include <cstring>

namespace plume {

#ifdef __x86_64__
namespace {

using Double4 = double __attribute__((vector_size(32)));

// SLEEF's header only declares these where the whole file is compiled for AVX2.
#define PLUME_DEFINE_FUNCTION(name, accuracy, parameters, arguments)               \
  extern "C" Double4 Sleef_finz_##name##d4_##accuracy##avx2 parameters;            \
  [[gnu::target("avx2,fma")]] void evaluate_##name(const Lanes& a, const Lanes& b, \
                                                   Lanes& result) {                \
    for (int lane = 0; lane < interpreter_lane_count; lane += 4) {                 \
      Double4 x;                                                                   \
      Double4 y;                                                                   \
      std::memcpy(&x, &a[lane], sizeof x);                                         \
      std::memcpy(&y, &b[lane], sizeof y);                                         \
      const Double4 value = Sleef_finz_##name##d4_##accuracy##avx2 arguments;      \
      std::memcpy(&result[lane], &value, sizeof value);                            \
    }                                                                              \
  }
#define PLUME_DEFINE_UNARY(name, accuracy) PLUME_DEFINE_FUNCTION(name, accuracy, (Double4), (x))
#define PLUME_DEFINE_BINARY(name, accuracy) \
  PLUME_DEFINE_FUNCTION(name, accuracy, (Double4, Double4), (x, y))
PLUME_UNARY_FUNCTIONS(PLUME_DEFINE_UNARY)
PLUME_BINARY_FUNCTIONS(PLUME_DEFINE_BINARY)

}  // namespace

LaneFunction find_lane_function(Op op) {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
  switch (op) {
#define PLUME_CASE(name, accuracy) \
  case Op::name:                   \
    return evaluate_##name;
    PLUME_UNARY_FUNCTIONS(PLUME_CASE)
    PLUME_BINARY_FUNCTIONS(PLUME_CASE)
    default:
      return nullptr;
  }
}
#else
LaneFunction find_lane_function(Op /*op*/) { return nullptr; }
#endif

}  // namespace plume
