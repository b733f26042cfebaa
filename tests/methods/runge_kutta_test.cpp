#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <span>

#include "plume/infer.hpp"
#include "plume/pce.hpp"
#include "support/ensemble.hpp"
#include "support/fit_problem.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

// With the default `force`, x = cos(w t) over many periods. `extra_toml` is appended to the file.
Problem make_oscillator_problem(const std::string& force = "-w^2*x",
                                const std::string& extra_toml = "") {
  return parse_problem(fmt::format(R"toml(parameters.w = 'uniform(0.5, 2)'
    initial = {{x = 1, v = 0}}
    equations = {{x = 'v', v = '{}'}}
    time = {{span = [0, 100], save = 3}}
    {})toml",
                                   force, extra_toml));
}

Method get_selected_method(const Problem& problem, const RunOptions& options = make_cpu_options()) {
  return *solve(override_settings(problem, {"realisations=4"}), options).settings.method;
}

TEST(RungeKutta, ConvergesAtEighthOrder) {
  const auto measure_error = [](int step_count) {
    const Problem problem = override_settings(
        make_scalar_problem("u*cos(t)", "1", "[0, 60]", "save = 2"),
        {"method=runge-kutta", fmt::format("steps={}", step_count), "error_bars=false"});
    return std::abs(get_final_statistics(solve(problem, make_cpu_options())).mean -
                    std::exp(std::sin(60)));
  };
  EXPECT_NEAR(std::log2(measure_error(64) / measure_error(256)) / 2, 8, 0.7);
}

TEST(RungeKutta, RealisationsAreAccurateAndIndependentOfBatch) {
  const Problem problem = override_settings(make_oscillator_problem(), {"tolerance=1e-9"});
  Recorder full_ensemble;
  Recorder small_ensemble;
  EXPECT_EQ(record_trajectories(problem, full_ensemble).settings.method, Method::runge_kutta);
  for (int member = 0; member < 1000; ++member)
    EXPECT_NEAR(full_ensemble.get_value(member, 2, 0), std::cos(100 * full_ensemble.inputs[member]),
                1e-7);
  record_trajectories(override_settings(problem, {"realisations=21"}), small_ensemble,
                      {.device = "cpu", .chunk_size = 3});
  EXPECT_TRUE(is_bitwise_equal(full_ensemble.values, small_ensemble.values));
}

TEST(RungeKutta, IsSelectedOnlyWhenCheaperAndApplicable) {
  EXPECT_EQ(get_selected_method(make_oscillator_problem()), Method::runge_kutta);
  // The times of the discontinuities differ between realisations.
  EXPECT_EQ(get_selected_method(make_oscillator_problem("-w*sign(x)")), Method::runge_kutta);
  Problem densely_saved_problem = make_oscillator_problem();
  densely_saved_problem.save_count = 2001;
  for (const Problem& problem :
       {densely_saved_problem, override_settings(make_oscillator_problem(), {"order=4"}),
        override_settings(make_oscillator_problem(), {"steps=5000"}),
        make_oscillator_problem("-abs(x)*x"), make_oscillator_problem("-w^2*x - v"),
        make_oscillator_problem("-w^2*x", "events.threshold.stop = 'x > 2'")})
    EXPECT_EQ(get_selected_method(problem), Method::integrated_wiener);
  EXPECT_EQ(get_selected_method(make_oscillator_problem(),
                                {.device = "cpu", .precision = Precision::single_precision}),
            Method::integrated_wiener);
}

// 30 realisations for each of 40 values of `start` give the solver's sd for each value.
TEST(RungeKutta, IsSelectedForUncertainDiscontinuitiesAndCoversError) {
  const TemporaryDirectory directory;
  std::string table = "start\n";
  for (int row = 0; row < 1200; ++row)
    table += fmt::format("{}\n", 0.1 + 0.0373 * std::floor(row / 30.0));
  Recorder recorder;
  const Result result = record_trajectories(
      make_scalar_problem("if(t > start and t < start + 0.05, 20, 0) - u", "1", "[0, 2]",
                          "save = 1\n[parameters]\nstart = 1"),
      recorder, {.device = "cpu", .sweep_table = directory.write_file("starts.csv", table)});
  EXPECT_EQ(result.settings.method, Method::runge_kutta);
  int covered_count = 0;
  for (int first_row = 0; first_row < 1200; first_row += 30) {
    const double expected =
        std::exp(-2) + 20 * std::expm1(0.05) * std::exp(recorder.inputs[first_row] - 2);
    double error_sum = 0;
    double squared_error_sum = 0;
    for (const double value : std::span(recorder.values).subspan(first_row, 30)) {
      EXPECT_NEAR(value, expected, 1e-4);
      error_sum += value - expected;
      squared_error_sum += (value - expected) * (value - expected);
    }
    covered_count += std::abs(error_sum / 30) <
                             2 * std::sqrt((squared_error_sum - error_sum * error_sum / 30) / 29)
                         ? 1
                         : 0;
  }
  EXPECT_GE(covered_count, 37);
}

TEST(RungeKutta, RoundingNoiseInStateDoesNotReduceStepSize) {
  const Result result = solve(parse_problem(R"toml(initial = {x = 1, v = 0, drift = 0}
    equations = {x = 'v', v = '-x', drift = '(x + v)^2 - x^2 - 2*x*v - v^2'}
    time = {span = [0, 100], save = 2}
    solver = {method = 'runge-kutta', tolerance = 1e-10})toml"),
                              make_cpu_options());
  EXPECT_LT(result.step_count, 1000);
  EXPECT_NEAR(get_final_statistics(result).mean, std::cos(100), 1e-8);
  EXPECT_NEAR(get_final_statistics(result, 2).mean, 0, 1e-12);
}

TEST(RungeKutta, HandlesPulsesDosesAndBlowUpAndRejectsDelaysAndStops) {
  const auto solve_with_runge_kutta = [](const Problem& problem) {
    return solve(override_settings(problem, {"method=runge-kutta"}), make_cpu_options());
  };
  EXPECT_NEAR(
      get_final_statistics(solve_with_runge_kutta(make_scalar_problem(
                               "-u + if(t > 1 and t < 1.05, 20, 0)", "1", "[0, 2]", "save = 2")))
          .mean,
      0.5125669, 1e-7);
  EXPECT_NEAR(get_final_statistics(
                  solve_with_runge_kutta(make_scalar_problem(
                      "-u", "1", "[0, 2]", "save = 2\n[events]\ndose = {at = 1, add = {u = 3}}")))
                  .mean,
              std::exp(-2) + 3 * std::exp(-1), 1e-7);
  EXPECT_NEAR(static_cast<double>(
                  solve_with_runge_kutta(make_scalar_problem("u^2", "uniform(0, 2)", "[0, 1]"))
                      .failed_count),
              500, 60);
  EXPECT_THAT(capture_input_error(
                  [&] { solve_with_runge_kutta(make_scalar_problem("-u(t - 1)", "1", "[0, 1]")); }),
              HasSubstr("does not support delays"));
  EXPECT_THAT(
      capture_input_error([&] {
        solve_with_runge_kutta(make_oscillator_problem("-x", "events.threshold.stop = 'x > 2'"));
      }),
      HasSubstr("does not support stop conditions"));
}

TEST(RungeKutta, SupportsPceAndInference) {
  const FitProblem fit(
      "parameters.k = 'uniform(0.5, 1.5)'\ninitial.a = 1\nequations.a = '-k*a'\ntime = {span = [0, "
      "2], save = 3}\n"
      "likelihood.y = 'normal(a, 0.001)'\nsolver.method = 'runge-kutta'",
      "t,y\n1,0.367879\n");
  EXPECT_NEAR(pce(fit.problem, make_cpu_options()).run.at(1, 0).mean,
              std::exp(-0.5) - std::exp(-1.5), 1e-6);
  const InferResult result = infer(fit.problem, make_cpu_options());
  EXPECT_NEAR(result.estimates[0].statistics.mean, 1, 2e-4);
  EXPECT_NEAR(result.estimates[0].statistics.sd, 0.001 * M_E, 2e-4);
}

}  // namespace
}  // namespace plume::test
