#include "reference/radau.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

namespace plume {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

VectorXd evaluate_slope(const DerivativeFunction& evaluate_derivatives, const VectorXd& state,
                        double time) {
  std::vector<double> slope(state.size());
  evaluate_derivatives({state.begin(), state.end()}, slope, time);
  return Eigen::Map<VectorXd>(slope.data(), state.size());
}

// Returns the state after one step, or NaN if Newton's method does not converge.
VectorXd compute_step(const DerivativeFunction& evaluate_derivatives, const MatrixXd& jacobian,
                      const VectorXd& state, const VectorXd& scales, double time,
                      double step_size) {
  const double sqrt_6 = std::sqrt(6.0);
  const Eigen::Matrix3d weights{
      {(88 - 7 * sqrt_6) / 360, (296 - 169 * sqrt_6) / 1800, (-2 + 3 * sqrt_6) / 225},
      {(296 + 169 * sqrt_6) / 1800, (88 + 7 * sqrt_6) / 360, (-2 - 3 * sqrt_6) / 225},
      {(16 - sqrt_6) / 36, (16 + sqrt_6) / 36, 1.0 / 9}};
  const Eigen::Index state_count = state.size();
  MatrixXd newton_matrix = MatrixXd::Identity(3 * state_count, 3 * state_count);
  for (int i = 0; i < 9; ++i)
    newton_matrix.block(i / 3 * state_count, i % 3 * state_count, state_count, state_count) -=
        step_size * weights(i / 3, i % 3) * jacobian;
  const Eigen::PartialPivLU<MatrixXd> lu(newton_matrix);
  MatrixXd increments = MatrixXd::Zero(state_count, 3);
  MatrixXd slopes(state_count, 3);
  for (int iteration = 0; iteration < 12; ++iteration) {
    for (int i = 0; i < 3; ++i)
      slopes.col(i) = evaluate_slope(evaluate_derivatives, state + increments.col(i),
                                     time + step_size * (i == 2 ? 1 : weights.row(i).sum()));
    const MatrixXd residual = step_size * slopes * weights.transpose() - increments;
    const VectorXd correction = lu.solve(residual.reshaped());
    increments.reshaped() += correction;
    if ((correction.tail(state_count).array().abs() <=
         1e-13 * (scales + increments.col(2).cwiseAbs()).array())
            .all())
      return state + increments.col(2);
  }
  return VectorXd::Constant(state_count, NAN);
}

}  // namespace

bool try_radau_step(const DerivativeFunction& evaluate_derivatives, std::vector<double>& state,
                    double& time, double& step_size, double min_scale) {
  Eigen::Map<VectorXd> start_state(state.data(), std::ssize(state));
  const VectorXd scales = start_state.cwiseAbs().cwiseMax(min_scale);
  MatrixXd jacobian(start_state.size(), start_state.size());
  for (Eigen::Index k = 0; k < start_state.size(); ++k) {
    const VectorXd perturbation = 1e-5 * scales[k] * VectorXd::Unit(start_state.size(), k);
    jacobian.col(k) = (evaluate_slope(evaluate_derivatives, start_state + perturbation, time) -
                       evaluate_slope(evaluate_derivatives, start_state - perturbation, time)) /
                      (2 * perturbation[k]);
  }
  jacobian = jacobian.array().isFinite().select(jacobian, 0);
  const VectorXd full_step =
      compute_step(evaluate_derivatives, jacobian, start_state, scales, time, step_size);
  const VectorXd half_steps = compute_step(
      evaluate_derivatives, jacobian,
      compute_step(evaluate_derivatives, jacobian, start_state, scales, time, step_size / 2),
      scales, time + step_size / 2, step_size / 2);
  const double error = (full_step - half_steps).allFinite()
                           ? ((full_step - half_steps).array().abs() /
                              scales.cwiseMax(half_steps.cwiseAbs()).array())
                                     .maxCoeff() /
                                 1e-11
                           : HUGE_VAL;
  if (error <= 1) {
    start_state = half_steps;
    time += step_size;
  }
  step_size *= std::clamp(0.8 * std::pow(error, -0.2), 0.2, 3.0);
  return error <= 1;
}

}  // namespace plume
