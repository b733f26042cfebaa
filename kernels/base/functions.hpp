// The <cmath> functions that expressions may call, other than sqrt and fabs, as X(name, SLEEF's
// accuracy tag). base/scalar.hpp, cpu/sleef.hpp and src/expression expand these lists;
// base/dual.hpp needs a derivative rule for each entry.
#pragma once

// clang-format off
#define PLUME_UNARY_FUNCTIONS(X) \
  X(exp, u10) X(exp2, u10) X(expm1, u10) X(log, u10) X(log2, u10) X(log10, u10) X(log1p, u10) \
  X(sin, u35) X(cos, u35) X(tan, u10) X(asin, u10) X(acos, u10) X(atan, u10) \
  X(sinh, u10) X(cosh, u10) X(tanh, u10) X(asinh, u10) X(acosh, u10) X(atanh, u10) \
  X(cbrt, u10) X(erf, u10) X(erfc, u15) X(tgamma, u10) X(lgamma, u10) \
  X(floor, ) X(ceil, ) X(round, ) X(trunc, ) X(rint, )

#define PLUME_BINARY_FUNCTIONS(X) \
  X(pow, u10) X(atan2, u10) X(hypot, u05) X(fmod, ) X(remainder, ) X(copysign, ) X(fdim, )
// clang-format on
