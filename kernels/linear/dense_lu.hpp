// A dense linear solver for the stiff method.
#pragma once

#include "abi/solve_arguments.hpp"
#include "abi/workspace.hpp"

namespace plume::kernel {

/// A `Size` by `Size` matrix per lane, and its in-place LU factorisation. There is no pivoting,
/// since lanes would need different row orders.
template <class Number, int Size>
class DenseLu {
 public:
  /// @param workspace Its first Size * Size slots hold the matrix if Size exceeds
  ///   max_stiff_states_on_stack. Otherwise it is unused.
  PLUME_INLINE explicit DenseLu(Workspace<Number> workspace) : workspace_(workspace) {}

  /// Returns an entry of the matrix or, after factor_matrix(), of its factors.
  PLUME_INLINE Number& get_entry(int row, int column) {
    if constexpr (Size <= max_stiff_states_on_stack) return stack_matrix_[row * Size + column];
    return workspace_[row * Size + column];
  }

  /// Overwrites the matrix with its factors, with reciprocal pivots on the diagonal. A zero pivot
  /// is not reported: it gives non-finite solutions in its lane.
  PLUME_INLINE void factor_matrix() {
    for_each_index<Size>([&](int k) PLUME_INLINE_LAMBDA {
      get_entry(k, k) = Number(1) / get_entry(k, k);
      PLUME_UNROLL_LOCAL
      for (int row = k + 1; row < Size; ++row) {
        const Number multiplier = get_entry(row, k) = get_entry(row, k) * get_entry(k, k);
        if (Size > max_stiff_states_on_stack && is_all_zero(multiplier)) continue;
        PLUME_UNROLL_LOCAL
        for (int column = k + 1; column < Size; ++column)
          get_entry(row, column) = fma(-multiplier, get_entry(k, column), get_entry(row, column));
      }
    });
  }

  /// Solves A x = b, using the factors of A from factor_matrix().
  /// @param[in,out] x The right-hand side b on entry, and the solution on return.
  PLUME_INLINE void solve_system(Number (&x)[Size]) {
    for_each_index<Size>([&](int k) PLUME_INLINE_LAMBDA {
      PLUME_UNROLL_LOCAL
      for (int j = 0; j < k; ++j) x[k] = fma(-get_entry(k, j), x[j], x[k]);
    });
    for_each_index<Size>([&](int reverse_index) PLUME_INLINE_LAMBDA {
      const int k = Size - 1 - reverse_index;
      PLUME_UNROLL_LOCAL
      for (int j = Size - 1; j > k; --j) x[k] = fma(-get_entry(k, j), x[j], x[k]);
      x[k] = x[k] * get_entry(k, k);
    });
  }

 private:
  Workspace<Number> workspace_;
  Number stack_matrix_[Size <= max_stiff_states_on_stack ? Size * Size : 1];
};

}  // namespace plume::kernel
