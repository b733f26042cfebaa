#include "support/dense_solver.hpp"

#include <Eigen/Cholesky>
#include <cmath>
#include <numbers>

namespace plume::test {
namespace {

using Real = long double;
constexpr Real pi = std::numbers::pi_v<Real>;

struct CovarianceKernel {
  bool is_squared_exponential;
  Real length_scale;

  [[nodiscard]] Real evaluate_tent(Real x) const {
    return std::max<Real>(2 * length_scale - std::abs(x), 0);
  }
  [[nodiscard]] Real evaluate_covariance(Real x) const {
    return is_squared_exponential
               ? std::sqrt(pi) * length_scale * std::exp(-x * x / (4 * length_scale * length_scale))
               : evaluate_tent(x);
  }
  [[nodiscard]] Real evaluate_first_integral(Real x) const {
    if (is_squared_exponential)
      return pi * length_scale * length_scale * std::erf(x / (2 * length_scale));
    return std::copysign(
        (4 * length_scale * length_scale - evaluate_tent(x) * evaluate_tent(x)) / 2, x);
  }
  [[nodiscard]] Real evaluate_second_integral(Real x) const {
    if (is_squared_exponential)
      return x * evaluate_first_integral(x) +
             2 * std::sqrt(pi) * std::pow(length_scale, 3) *
                 std::expm1(-x * x / (4 * length_scale * length_scale));
    return 2 * length_scale * length_scale * std::abs(x) +
           (std::pow(evaluate_tent(x), 3) - 8 * std::pow(length_scale, 3)) / 6;
  }
};

// The Gaussian process of one component, at the knots followed by the save times. `mean` and
// `slope` have two columns: one for the problem, and one for a constant derivative of 1, which the
// bias correction requires.
struct GaussianProcess {
  GaussianProcess(const CovarianceKernel& kernel, const std::vector<Real>& times, int knot_count,
                  Real alpha)
      : state_covariance(times.size(), times.size()),
        cross_covariance(times.size(), knot_count),
        slope_covariance(knot_count, knot_count),
        mean(Matrix::Zero(std::ssize(times), 2)),
        slope(Matrix::Zero(knot_count, 2)) {
    const Real start_time = times[0];
    for (int i = 0; i < std::ssize(times); ++i) {
      for (int j = 0; j < std::ssize(times); ++j) {
        const Real t = times[i];
        const Real s = times[j];
        state_covariance(i, j) = (kernel.evaluate_second_integral(t - start_time) +
                                  kernel.evaluate_second_integral(s - start_time) -
                                  kernel.evaluate_second_integral(t - s)) /
                                 alpha;
        if (j < knot_count)
          cross_covariance(i, j) = (kernel.evaluate_first_integral(t - s) +
                                    kernel.evaluate_first_integral(s - start_time)) /
                                   alpha;
        if (j < knot_count && i < knot_count)
          slope_covariance(i, j) = kernel.evaluate_covariance(t - s) / alpha;
      }
    }
  }

  void condition_on_slope(int knot_index, Real derivative) {
    const Real innovation_variance =
        slope_covariance(knot_index, knot_index) * (knot_index == 0 ? 1 : 2);
    const Eigen::Matrix<Real, 1, 2> innovation(derivative - slope(knot_index, 0),
                                               1 - slope(knot_index, 1));
    const Vector slope_column = slope_covariance.col(knot_index);
    const Vector cross_column = cross_covariance.col(knot_index);
    slope += slope_column * innovation / innovation_variance;
    mean += cross_column * innovation / innovation_variance;
    slope_covariance -= slope_column * slope_column.transpose() / innovation_variance;
    cross_covariance -= cross_column * slope_column.transpose() / innovation_variance;
    state_covariance -= cross_column * cross_column.transpose() / innovation_variance;
  }

  Matrix state_covariance, cross_covariance, slope_covariance, mean, slope;
};

// Returns the increment of the mean over `elapsed_time`, from two rows of GaussianProcess::mean.
Real compute_increment(const Matrix& mean_after, const Matrix& mean_before, Real elapsed_time,
                       bool bias_corrected) {
  if (elapsed_time == 0) return 0;
  return (mean_after(0) - mean_before(0)) *
         (bias_corrected ? elapsed_time / (mean_after(1) - mean_before(1)) : 1);
}

}  // namespace

DenseSolution solve_dense_problem(const DenseProblem& problem) {
  const int knot_count = problem.step_count + 1;
  const auto state_count = static_cast<int>(problem.initial_state.size());
  const auto save_count = static_cast<int>(problem.save_times.size());
  const Real step_size = (problem.end_time - problem.start_time) / problem.step_count;
  std::vector<Real> times;
  for (int n = 0; n < knot_count; ++n) times.push_back(problem.start_time + n * step_size);
  times.insert(times.end(), problem.save_times.begin(), problem.save_times.end());
  std::vector<GaussianProcess> processes;
  for (const Real length_scale : problem.length_scales) {
    processes.emplace_back(
        CovarianceKernel{problem.is_squared_exponential, length_scale * step_size}, times,
        knot_count, problem.alpha);
  }

  Vector predicted_state = problem.initial_state;
  std::vector<Matrix> last_prediction(state_count, Matrix::Zero(1, 2));
  for (int n = 0; n < knot_count; ++n) {
    Vector sampled_state = predicted_state;
    for (int i = 0; i < state_count && n > 0; ++i) {
      predicted_state(i) += compute_increment(processes[i].mean.row(n), last_prediction[i],
                                              step_size, problem.bias_corrected);
      last_prediction[i] = processes[i].mean.row(n);
      sampled_state(i) = predicted_state(i) + std::sqrt(processes[i].state_covariance(n, n)) *
                                                  problem.get_step_draw(n, i);
    }
    const Vector derivatives = problem.evaluate_derivative(times[n], sampled_state);
    for (int i = 0; i < state_count; ++i) processes[i].condition_on_slope(n, derivatives(i));
  }

  DenseSolution solution{Matrix(save_count, state_count), Matrix(save_count, state_count), {}};
  for (int i = 0; i < state_count; ++i) {
    const Matrix& mean = processes[i].mean;
    Vector draws(save_count);
    for (int k = 0; k < save_count; ++k) {
      const auto knot_index =
          static_cast<int>((problem.save_times[k] - problem.start_time) / step_size + 1e-9L);
      const Real time_since_knot = problem.save_times[k] - times[knot_index];
      Real value = problem.initial_state(i) +
                   compute_increment(mean.row(knot_count + k), mean.row(knot_index),
                                     time_since_knot > 1e-9L * step_size ? time_since_knot : 0,
                                     problem.bias_corrected);
      for (int n = 1; n <= knot_index; ++n)
        value += compute_increment(mean.row(n), mean.row(n - 1), step_size, problem.bias_corrected);
      solution.mean(k, i) = value;
      draws(k) = problem.get_final_draw(k, i);
    }
    const Matrix& covariance = solution.covariance.emplace_back(
        processes[i].state_covariance.bottomRightCorner(save_count, save_count));
    solution.realisation.col(i) = solution.mean.col(i) + covariance.llt().matrixL() * draws;
  }
  return solution;
}

}  // namespace plume::test
