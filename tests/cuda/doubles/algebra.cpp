// Test doubles of the cuBLAS and cuSOLVER functions that Plume calls, as reference loops.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <cmath>

#include "cuda/doubles/fake_gpu.hpp"

using namespace plume::test::fake;

namespace {

struct LibraryHandle {
  int device = get_current_device();
  cudaStream_t stream = nullptr;
};

LibraryHandle& check_handle(void* handle) {
  require_invariant(static_cast<LibraryHandle*>(handle)->device == get_current_device(),
                    "a handle must be used on the device that created it");
  return *static_cast<LibraryHandle*>(handle);
}

// Returns whether the dimensions are valid. Aborts if the address range is invalid.
bool is_valid_matrix(const double* address, std::int64_t row_count, std::int64_t column_count,
                     std::int64_t leading_dimension, std::int64_t batch_stride = 0,
                     std::int64_t batch_count = 1) {
  if (row_count < 1 || column_count < 1 || batch_count < 1 || leading_dimension < row_count ||
      batch_stride < 0)
    return false;
  require_device_range(address,
                       sizeof(double) * ((batch_count - 1) * batch_stride +
                                         (column_count - 1) * leading_dimension + row_count));
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(new LibraryHandle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete &check_handle(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  check_handle(handle).stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasGetStatusString(cublasStatus_t /*status*/) {
  return "an unsupported value or parameter was passed to the function";
}

cublasStatus_t cublasDgemmStridedBatched_64(cublasHandle_t handle, cublasOperation_t a_operation,
                                            cublasOperation_t b_operation, std::int64_t m,
                                            std::int64_t n, std::int64_t k, const double* alpha,
                                            const double* a, std::int64_t lda, long long a_stride,
                                            const double* b, std::int64_t ldb, long long b_stride,
                                            const double* beta, double* c, std::int64_t ldc,
                                            long long c_stride, std::int64_t batch_count) {
  const bool is_b_untransposed = b_operation == CUBLAS_OP_N;
  require_invariant(!is_device_address(alpha) && !is_device_address(beta),
                    "alpha and beta must be on the host");
  require_invariant(batch_count == 1 || c_stride >= (n - 1) * ldc + m,
                    "the output matrices of a batch must not overlap");
  if (a_operation != CUBLAS_OP_N || !is_valid_matrix(a, m, k, lda, a_stride, batch_count) ||
      !is_valid_matrix(b, is_b_untransposed ? k : n, is_b_untransposed ? n : k, ldb, b_stride,
                       batch_count) ||
      !is_valid_matrix(c, m, n, ldc, c_stride, batch_count)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (k == 1 && *beta == 1) {
    ++get_counters().rank_one_update_count;
    get_counters().max_batch_count =
        std::max<int>(get_counters().max_batch_count, static_cast<int>(batch_count));
  }
  get_counters().product_count += *beta == 0 ? 1 : 0;
  enqueue_task(check_handle(handle).stream, [=, alpha_value = *alpha, beta_value = *beta] {
    for (std::int64_t entry = 0; entry < batch_count * n * m; ++entry) {
      const std::int64_t matrix_index = entry / (n * m);
      const std::int64_t i = entry % m;
      const std::int64_t j = entry / m % n;
      double sum = 0;
      for (std::int64_t iteration = 0; iteration < k; ++iteration) {
        // As in cuBLAS, the summation order depends on the matrix dimensions.
        const std::int64_t l = (iteration + m / 64) % k;
        sum += a[matrix_index * a_stride + i + l * lda] *
               b[matrix_index * b_stride + (is_b_untransposed ? l + j * ldb : j + l * ldb)];
      }
      double& output = c[matrix_index * c_stride + i + j * ldc];
      output = beta_value == 0 ? alpha_value * sum : alpha_value * sum + beta_value * output;
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDtrsm_64(cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t fill,
                              cublasOperation_t a_operation, cublasDiagType_t diagonal,
                              std::int64_t m, std::int64_t n, const double* alpha, const double* a,
                              std::int64_t lda, double* b, std::int64_t ldb) {
  if (side != CUBLAS_SIDE_RIGHT || fill != CUBLAS_FILL_MODE_LOWER || a_operation != CUBLAS_OP_T ||
      diagonal != CUBLAS_DIAG_NON_UNIT || *alpha != 1) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (!is_valid_matrix(a, n, n, lda) || !is_valid_matrix(b, m, n, ldb))
    return CUBLAS_STATUS_INVALID_VALUE;
  enqueue_task(check_handle(handle).stream, [=] {
    for (std::int64_t j = 0; j < n; ++j) {
      for (std::int64_t i = 0; i < m; ++i) {
        for (std::int64_t l = 0; l < j; ++l) b[i + j * ldb] -= b[i + l * ldb] * a[j + l * lda];
        b[i + j * ldb] /= a[j + j * lda];
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = reinterpret_cast<cusolverDnHandle_t>(new LibraryHandle);
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  delete &check_handle(handle);
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  check_handle(handle).stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t /*handle*/,
                                             cublasFillMode_t /*fill*/, int n, double* /*a*/,
                                             int /*lda*/, int* workspace_size) {
  *workspace_size = 3 * n;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t fill, int n,
                                  double* a, int lda, double* workspace, int workspace_size,
                                  int* info) {
  if (fill != CUBLAS_FILL_MODE_LOWER || !is_valid_matrix(a, n, n, lda) || workspace_size < 3 * n)
    return CUSOLVER_STATUS_INVALID_VALUE;
  require_device_range(workspace, workspace_size * sizeof(double));
  require_device_range(info, sizeof(int));
  ++get_counters().factorisation_count;
  enqueue_task(check_handle(handle).stream, [=, leading_dimension = std::int64_t{lda}] {
    *info = 0;
    for (int j = 0; j < n && *info == 0; ++j) {
      double* column = a + j * leading_dimension;
      for (int l = 0; l < j; ++l) {
        for (int i = j; i < n; ++i)
          column[i] -= a[i + l * leading_dimension] * a[j + l * leading_dimension];
      }
      if (!(column[j] > 0)) *info = j + 1;
      const double pivot = std::sqrt(column[j]);
      for (int i = 0; i < n; ++i) column[i] = i < j ? NAN : column[i] / pivot;
    }
  });
  return CUSOLVER_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
