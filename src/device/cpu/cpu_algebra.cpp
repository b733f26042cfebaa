#include "device/cpu/cpu_algebra.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cstring>

#include "core/vectorised.hpp"

namespace plume {
namespace {

using MatrixView = Eigen::Map<Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;

MatrixView to_eigen_view(const MatrixBatch& m) {
  return {m.data, m.row_count, m.column_count, Eigen::OuterStride<>(m.leading_dimension)};
}

struct ProductOperands {
  double alpha, beta;
  MatrixBatch a, c;
  const double* b;
  std::int64_t b_row_stride, b_column_stride;  // in elements
};

using Double4 = double __attribute__((vector_size(32)));
using Double8 = double __attribute__((vector_size(64)));

template <class Vector>
Vector load_vector(const double* data, int index) {
  Vector vector;
  std::memcpy(&vector, reinterpret_cast<const char*>(data) + index * sizeof vector, sizeof vector);
  return vector;
}

// Eigen's product would use the baseline instruction set, and its summation order depends on the
// matrix sizes. This sums every entry in one order. A tile is `Height` vectors by `Width` columns.
template <class Vector, int Height, int Width>
void multiply_tile(const ProductOperands& operands, std::int64_t row, std::int64_t column) {
  Vector sums[Width][Height] = {};
  const double* a = operands.a.data + row;
  const double* b = operands.b + column * operands.b_column_stride;
  for (std::int64_t k = 0; k < operands.a.column_count;
       ++k, a += operands.a.leading_dimension, b += operands.b_row_stride) {
#pragma GCC unroll 8
    for (int j = 0; j < Width; ++j) {
#pragma GCC unroll 4
      for (int i = 0; i < Height; ++i)
        sums[j][i] += load_vector<Vector>(a, i) * b[j * operands.b_column_stride];
    }
  }
#pragma GCC unroll 8
  for (int j = 0; j < Width; ++j) {
    double* c = operands.c.data + row + (column + j) * operands.c.leading_dimension;
#pragma GCC unroll 4
    for (int i = 0; i < Height; ++i) {
      Vector value = operands.alpha * sums[j][i];
      if (operands.beta != 0) value += operands.beta * load_vector<Vector>(c, i);
      std::memcpy(reinterpret_cast<char*>(c) + i * sizeof value, &value, sizeof value);
    }
  }
}

template <int Width>
void multiply_strip(const ProductOperands& operands, std::int64_t row, std::int64_t end,
                    std::int64_t column, bool has_avx512) {
  for (; has_avx512 && row + 32 <= end; row += 32)
    multiply_tile<Double8, 4, Width>(operands, row, column);
  for (; has_avx512 && row + 24 <= end; row += 24)
    multiply_tile<Double8, 3, Width>(operands, row, column);
  for (; row + 8 <= end; row += 8) multiply_tile<Double4, 2, Width>(operands, row, column);
  for (; row < end; ++row) multiply_tile<double, 1, Width>(operands, row, column);
}

PLUME_VECTORISED void multiply_block(const ProductOperands& operands, std::int64_t row,
                                     std::int64_t row_end, std::int64_t column,
                                     std::int64_t column_end) {
#ifdef __x86_64__
  const bool has_avx512 = __builtin_cpu_supports("avx512f");
#else
  const bool has_avx512 = false;
#endif
  for (; column + 6 <= column_end; column += 6)
    multiply_strip<6>(operands, row, row_end, column, has_avx512);
  for (; column + 2 <= column_end; column += 2)
    multiply_strip<2>(operands, row, row_end, column, has_avx512);
  if (column < column_end) multiply_strip<1>(operands, row, row_end, column, has_avx512);
}

class CpuAlgebra final : public Algebra {
 public:
  void multiply_matrices(std::int64_t batch_count, double alpha, MatrixBatch a, MatrixBatch b,
                         Transposition b_transposition, double beta, MatrixBatch c) override {
    // `height` keeps a block's rows of `a` in the L2 cache across the block's columns.
    const std::int64_t height = std::clamp<std::int64_t>(2560 / a.column_count * 32, 96, 512);
    constexpr std::int64_t width = 48;
    const std::int64_t column_block_count = (c.column_count + width - 1) / width;
    const std::int64_t block_count = (c.row_count + height - 1) / height * column_block_count;
    const bool is_untransposed = b_transposition == Transposition::none;
    const auto run_task = [&](std::int64_t task_index) {
      const std::int64_t i = task_index / block_count;
      const std::int64_t row = task_index % block_count / column_block_count * height;
      const std::int64_t column = task_index % column_block_count * width;
      multiply_block(
          {alpha, beta, a.get_matrix(i), c.get_matrix(i), b.get_matrix(i).data,
           is_untransposed ? 1 : b.leading_dimension, is_untransposed ? b.leading_dimension : 1},
          row, std::min(row + height, c.row_count), column,
          std::min(column + width, c.column_count));
    };
    if (batch_count * c.row_count * c.column_count * a.column_count < 100'000) {
      for (std::int64_t task_index = 0; task_index < batch_count * block_count; ++task_index)
        run_task(task_index);
    } else {
      tbb::parallel_for(std::int64_t{0}, batch_count * block_count, run_task);
    }
  }

  void solve_triangular_right(std::int64_t batch_count, MatrixBatch l, MatrixBatch b) override {
    for (std::int64_t i = 0; i < batch_count; ++i) {
      MatrixView right_hand_side = to_eigen_view(b.get_matrix(i));
      to_eigen_view(l.get_matrix(i))
          .transpose()
          .triangularView<Eigen::Upper>()
          .solveInPlace<Eigen::OnTheRight>(right_hand_side);
    }
  }

  bool factorise_cholesky(MatrixBatch a) override {
    MatrixView matrix = to_eigen_view(a);
    return Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(matrix).info() == Eigen::Success;
  }
};

}  // namespace

Algebra& get_cpu_algebra() {
  static CpuAlgebra algebra;
  return algebra;
}

}  // namespace plume
