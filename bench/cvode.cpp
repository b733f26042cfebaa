// Robertson's problem by SUNDIALS CVODE, with its exact Jacobian, on all cores. It reads rows of
// three rates from standard input, and prints the elapsed seconds and then each row's final
// state.
#include <cvode/cvode.h>
#include <fmt/format.h>
#include <nvector/nvector_serial.h>
#include <oneapi/tbb/parallel_for.h>
#include <sunlinsol/sunlinsol_dense.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <array>
#include <iostream>
#include <vector>

#include "core/stopwatch.hpp"

namespace {

using Vector3 = std::array<double, 3>;

int compute_derivatives(double /*time*/, N_Vector state, N_Vector output, void* rates) {
  const Vector3& k = *static_cast<Vector3*>(rates);
  const double* y = NV_DATA_S(state);
  double* f = NV_DATA_S(output);
  f[0] = k[2] * y[1] * y[2] - k[0] * y[0];
  f[2] = k[1] * y[1] * y[1];
  f[1] = -f[0] - f[2];
  return 0;
}

int compute_jacobian(double /*time*/, N_Vector state, N_Vector /*slope*/, SUNMatrix output,
                     void* rates, N_Vector /*a*/, N_Vector /*b*/, N_Vector /*c*/) {
  const Vector3& k = *static_cast<Vector3*>(rates);
  const double* y = NV_DATA_S(state);
  const double columns[] = {
      -k[0],       k[0],         0, k[2] * y[2], -k[2] * y[2] - 2 * k[1] * y[1], 2 * k[1] * y[1],
      k[2] * y[1], -k[2] * y[1], 0};
  std::ranges::copy(columns, SM_DATA_D(output));
  return 0;
}

// Overwrites each row's rates with its final state. All rows reuse one CVODE instance.
void solve_rows(Vector3* first_row, Vector3* end_row, double end_time, double tolerance) {
  SUNContext context = nullptr;
  SUNContext_Create(nullptr, &context);
  Vector3 y{};
  Vector3 absolute_tolerances = {1e-3 * tolerance, 1e-7 * tolerance, 1e-3 * tolerance};
  N_Vector state = N_VMake_Serial(3, y.data(), context);
  N_Vector tolerance_vector = N_VMake_Serial(3, absolute_tolerances.data(), context);
  SUNMatrix matrix = SUNDenseMatrix(3, 3, context);
  SUNLinearSolver linear_solver = SUNLinSol_Dense(state, matrix, context);
  void* solver = CVodeCreate(CV_BDF, context);
  CVodeInit(solver, compute_derivatives, 0, state);
  CVodeSVtolerances(solver, tolerance, tolerance_vector);
  CVodeSetLinearSolver(solver, linear_solver, matrix);
  CVodeSetJacFn(solver, compute_jacobian);
  CVodeSetMaxNumSteps(solver, 100'000);
  for (Vector3* row = first_row; row != end_row; ++row) {
    y = {1, 0, 0};
    double reached_time = 0;
    CVodeReInit(solver, 0, state);
    CVodeSetUserData(solver, row);
    CVode(solver, end_time, state, &reached_time, CV_NORMAL);
    *row = y;
  }
  CVodeFree(&solver);
  SUNLinSolFree(linear_solver);
  SUNMatDestroy(matrix);
  N_VDestroy(tolerance_vector);
  N_VDestroy(state);
  SUNContext_Free(&context);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: cvode END TOLERANCE < RATES");
  std::vector<Vector3> rows;
  for (Vector3 row{}; std::cin >> row[0] >> row[1] >> row[2];) rows.push_back(row);
  double seconds = 0;
  plume::time_call(seconds, [&] {
    tbb::parallel_for(tbb::blocked_range<Vector3*>(rows.data(), rows.data() + rows.size(), 64),
                      [&](const auto& range) {
                        solve_rows(range.begin(), range.end(), std::stod(argv[1]),
                                   std::stod(argv[2]));
                      });
  });
  fmt::print("{}\n", seconds);
  for (const Vector3& row : rows) fmt::print("{} {} {}\n", row[0], row[1], row[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
