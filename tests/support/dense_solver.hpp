// Direct implementation of the published solver, with dense covariance matrices in long double. It
// is the reference for the banded solver and shares no code with it.
#pragma once

#include <Eigen/Core>
#include <functional>
#include <vector>

namespace plume::test {

using Matrix = Eigen::Matrix<long double, Eigen::Dynamic, Eigen::Dynamic>;
using Vector = Eigen::Matrix<long double, Eigen::Dynamic, 1>;

struct DenseProblem {
  std::function<Vector(long double time, const Vector& state)> evaluate_derivative;
  Vector initial_state;
  long double start_time = 0, end_time = 1;  // start_time < end_time
  std::vector<double> save_times;
  int step_count = 0;
  bool is_squared_exponential = true;
  std::vector<long double> length_scales;  // for each component, in steps
  long double alpha = 1;
  bool bias_corrected = true;
  // Sources of standard normal variates.
  std::function<long double(int knot, int component)> get_step_draw, get_final_draw;
};

struct DenseSolution {
  Matrix mean, realisation;        // [saved time][component]
  std::vector<Matrix> covariance;  // for each component, between the saved times
};

DenseSolution solve_dense_problem(const DenseProblem& problem);

}  // namespace plume::test
