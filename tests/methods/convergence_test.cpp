#include <Eigen/Core>
#include <boost/math/special_functions/binomial.hpp>
#include <cmath>

#include "analysis/adaptive_mesh_generator.hpp"
#include "base/nordsieck.hpp"
#include "device/cpu/cpu_device.hpp"
#include "support/direct_solver.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

// Returns the maximum error of a solve without draws, at save times on and between the knots.
double measure_max_error(DirectOptions options, std::int64_t step_count) {
  options.step_count = step_count;
  const DirectResult result = solve_without_pilot(
      *open_cpu(), make_scalar_problem("u*cos(t)", "1", "[0, 4]", "save = 38"), options);
  double max_error = 0;
  for (int i = 0; i < 38; ++i)
    max_error = std::max(max_error, std::abs(result.values[i] - std::exp(std::sin(4.0 * i / 37))));
  return max_error;
}

TEST(Convergence, IntegratedWienerConvergesAtNominalOrder) {
  for (int order = 2; order <= 5; ++order) {
    EXPECT_NEAR(std::log2(measure_max_error({.order = order}, 200) /
                          measure_max_error({.order = order}, 400)),
                order, 0.15);
  }
}

TEST(Convergence, BiasCorrectedStationaryPriorsAreFirstOrder) {
  for (const Method method : {Method::squared_exponential, Method::uniform}) {
    EXPECT_NEAR(std::log2(measure_max_error({.method = method}, 4000) /
                          measure_max_error({.method = method}, 8000)),
                1, 0.1);
  }
}

TEST(Convergence, UncorrectedBiasPersistsUnderMeshRefinement) {
  const DirectOptions options{.method = Method::squared_exponential, .bias_corrected = false};
  EXPECT_NEAR(measure_max_error(options, 8000) / measure_max_error(options, 4000), 1, 0.05);
}

TEST(Convergence, CalibratedSdDecreasesAtMethodOrder) {
  const Problem problem = make_scalar_problem("u*cos(t)", "1", "[0, 4]");
  const double coarse_sd =
      get_final_statistics(solve(override_settings(problem, {"steps=200"}), make_cpu_options())).sd;
  const double fine_sd =
      get_final_statistics(solve(override_settings(problem, {"steps=1600"}), make_cpu_options()))
          .sd;
  EXPECT_NEAR(std::log2(coarse_sd / fine_sd) / 3, 4, 0.3);
}

template <int Q>
void expect_kalman_gain() {
  using SquareMatrix = Eigen::Matrix<long double, Q + 1, Q + 1>;
  SquareMatrix transition;
  SquareMatrix process_noise;
  for (int i = 0; i <= Q; ++i) {
    for (int j = 0; j <= Q; ++j) {
      transition(i, j) = j < i ? 0 : boost::math::binomial_coefficient<long double>(j, i);
      process_noise(i, j) =
          1 / ((2 * Q + 1 - i - j) * std::tgamma(Q - i + 1.0L) * std::tgamma(Q - j + 1.0L) *
               std::tgamma(i + 1.0L) * std::tgamma(j + 1.0L));
    }
  }
  SquareMatrix covariance = SquareMatrix::Zero();
  Eigen::Matrix<long double, Q + 1, 1> gain;
  for (int step = 0; step < 100; ++step) {
    covariance = transition * covariance * transition.transpose() + process_noise;
    gain = covariance.col(1) / covariance(1, 1);
    covariance -= (gain * covariance.row(1)).eval();
  }
  for (int i = 0; i <= Q; ++i)
    EXPECT_NEAR(kernel::get_steady_gain<Q>(i), static_cast<double>(gain(i)), 1e-14);
}

TEST(Convergence, SteadyGainsMatchKalmanRecursion) {
  expect_kalman_gain<1>();
  expect_kalman_gain<2>();
  expect_kalman_gain<3>();
  expect_kalman_gain<4>();
}

TEST(Convergence, StabilityLimitsSeparateDecayFromGrowth) {
  for (int order = 2; order <= 5; ++order) {
    const auto compute_final_magnitude = [&](double limit_fraction) {
      const std::string span =
          "[0, " + std::to_string(4000 * limit_fraction * get_wiener_stability_limit(order)) + "]";
      return std::abs(solve_without_pilot(*open_cpu(),
                                          make_scalar_problem("-u", "1", span, "save = 1"),
                                          {.order = order, .step_count = 4000})
                          .values[0]);
    };
    EXPECT_LT(compute_final_magnitude(0.97), 1e-3);
    EXPECT_GT(compute_final_magnitude(1.03), 1e3);
  }
}

}  // namespace
}  // namespace plume::test
