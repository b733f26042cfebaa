// Comparison and selection operations, for any number type. True is 1 and false is 0.
#pragma once

#include "base/scalar.hpp"

namespace plume::kernel {

template <class T>
PLUME_INLINE T less(T a, T b) {
  return select_less(a, b, T(1), T(0));
}
template <class T>
PLUME_INLINE T less_equal(T a, T b) {
  return select_less_equal(a, b, T(1), T(0));
}
template <class T>
PLUME_INLINE T equal(T a, T b) {
  return select_equal(a, b, T(1), T(0));
}
template <class T>
PLUME_INLINE T select(T condition, T true_value, T false_value) {
  return select_equal(condition, T(0), false_value, true_value);
}

}  // namespace plume::kernel
