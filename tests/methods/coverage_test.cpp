// Tests that the interval mean +- 2 sd covers the reference solution and that sd/|error| is
// bounded.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "reference/reference.hpp"
#include "support/ensemble.hpp"
#include "support/test_problems.hpp"

namespace plume::test {
namespace {

Problem make_problem(const TestProblem& test_problem) {
  return parse_problem(fmt::format("equations = {{ {} }}\ninitial = {{ {} }}\ntime.span = [{}]\n{}",
                                   test_problem.equations, test_problem.initial_values,
                                   test_problem.span, test_problem.extra_toml),
                       test_problem.name);
}

double compute_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

struct CoverageResult {
  double coverage;
  std::vector<double> sd_ratios;  // sd / |error|
};

CoverageResult measure_coverage(const Problem& problem,
                                Precision precision = Precision::double_precision) {
  const Result result = solve(problem, {.device = "cpu", .precision = precision});
  const Reference reference = find_reference(problem, build_model(problem));
  EXPECT_EQ(result.failed_count, 0) << problem.source;
  CoverageResult measurement{0, {}};
  // Skip the initial time: its error is zero in double precision, so it is trivially covered.
  const std::size_t first_cell = result.shape.variables.size();
  for (std::size_t i = first_cell; i < result.summary.size(); ++i) {
    const double error = std::abs(result.summary[i].mean - reference.values[i]);
    measurement.coverage += error <= 2 * result.summary[i].sd ? 1 : 0;
    if (error > 0) measurement.sd_ratios.push_back(result.summary[i].sd / error);
  }
  measurement.coverage /= static_cast<double>(result.summary.size() - first_cell);

  fmt::print("{:<16}{:>7} steps  error {:7.1e}  covered {:5.1f}%  median sd/|error| {:.3g}\n",
             problem.source, result.step_count, result.estimated_error, 100 * measurement.coverage,
             compute_median(measurement.sd_ratios));
  return measurement;
}

TEST(Coverage, DefaultIntervalsCoverReferenceWithBoundedWidth) {
  std::vector<double> median_sd_ratios;
  std::vector<double> sd_ratios;
  for (const TestProblem& test_problem : list_test_problems()) {
    const CoverageResult measurement = measure_coverage(make_problem(test_problem));
    EXPECT_GE(measurement.coverage, 0.95) << test_problem.name;
    median_sd_ratios.push_back(compute_median(measurement.sd_ratios));
    sd_ratios.insert(sd_ratios.end(), measurement.sd_ratios.begin(), measurement.sd_ratios.end());
  }
  fmt::print("median sd/|error|: {:.3g} over the problems, {:.3g} over all points\n",
             compute_median(median_sd_ratios), compute_median(sd_ratios));
  EXPECT_LT(compute_median(median_sd_ratios), 3);
  EXPECT_LT(compute_median(sd_ratios), 5);
}

// save_count is small, so that the tolerance determines the step size, not the save times.
TEST(Coverage, RungeKuttaIntervalCoversReference) {
  for (const char* tolerance : {"tolerance=1e-6", "tolerance=1e-9"}) {
    std::vector<double> median_sd_ratios;
    std::vector<double> coverages;
    for (const TestProblem& test_problem : list_test_problems()) {
      Problem problem =
          override_settings(make_problem(test_problem), {"method=runge-kutta", tolerance});
      problem.save_count = 21;
      const CoverageResult measurement = measure_coverage(problem);
      coverages.push_back(measurement.coverage);
      median_sd_ratios.push_back(
          measurement.sd_ratios.empty() ? 1 : compute_median(measurement.sd_ratios));
    }
    fmt::print("median sd/|error| over the problems: {:.3g}\n", compute_median(median_sd_ratios));
    EXPECT_GE(std::ranges::min(coverages), 0.95);
    EXPECT_LT(compute_median(median_sd_ratios), 5);
  }
}

TEST(Coverage, ReferenceSolveMatchesPublishedEndValues) {
  for (const TestProblem& test_problem : list_test_problems()) {
    Problem problem = make_problem(test_problem);
    problem.reference.clear();
    const std::vector<double> values = find_reference(problem, build_model(problem)).values;
    for (std::size_t i = 0; i < test_problem.end_values.size(); ++i) {
      EXPECT_NEAR(values[values.size() - test_problem.end_values.size() + i],
                  test_problem.end_values[i], test_problem.name == "Arenstorf" ? 1e-8 : 1e-11)
          << test_problem.name;
    }
  }
}

struct SettingsCase {
  std::string name;
  std::vector<std::string> settings;
  Precision precision = Precision::double_precision;
};

class NonDefaultSettings : public ::testing::TestWithParam<SettingsCase> {};

TEST_P(NonDefaultSettings, IntervalCoversReference) {
  const std::vector<std::string> selected_names = {
      "A1", "A3", "A4", "B1", "C1", "D1", "E2", "Quadrature", "Backwards", "Epidemic"};
  for (const TestProblem& test_problem : list_test_problems()) {
    if (std::ranges::count(selected_names, test_problem.name) == 0) continue;

    EXPECT_GE(measure_coverage(override_settings(make_problem(test_problem), GetParam().settings),
                               GetParam().precision)
                  .coverage,
              0.95)
        << test_problem.name;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Coverage, NonDefaultSettings,
    ::testing::Values(SettingsCase{"LooseTolerance", {"tolerance=1e-3"}},
                      SettingsCase{"TightTolerance", {"tolerance=1e-9"}},
                      SettingsCase{"Order2", {"order=2", "tolerance=1e-4"}},
                      SettingsCase{"Order3", {"order=3"}}, SettingsCase{"Order5", {"order=5"}},
                      SettingsCase{"FixedStepCount", {"steps=1000"}},
                      SettingsCase{"SinglePrecision", {}, Precision::single_precision},
                      SettingsCase{
                          "SquaredExponential",
                          {"method=squared-exponential", "steps=5000", "realisations=300"}},
                      SettingsCase{"UniformSingle",
                                   {"method=uniform", "steps=5000", "realisations=300"},
                                   Precision::single_precision}),
    [](const auto& param_info) { return param_info.param.name; });

TEST(Coverage, PublishedSolverCoversErrorAfterStateDependentJump) {
  for (const char* method : {"method=squared-exponential", "method=uniform"}) {
    for (const double level : {0.21, 0.4371, 0.83}) {
      const Problem problem = make_scalar_problem(
          fmt::format("if(u > {}, -u, -4*u)", level), "1", "[0, 3]",
          fmt::format("[reference]\nu = 'if(t > -log({0}), {0}*exp(-4*(t + log({0}))), exp(-t))'",
                      level));
      EXPECT_GE(measure_coverage(override_settings(problem, {method, "realisations=300"})).coverage,
                0.95)
          << level;
    }
  }
}

TEST(Coverage, LorenzIntervalWidensNoLaterThanErrorGrows) {
  const Problem problem = load_example("lorenz");
  const Result result = solve(problem, make_cpu_options());
  const Reference reference = find_reference(problem, build_model(problem));
  const auto find_first_time = [&](auto exceeds_threshold) {
    std::size_t time_index = 0;
    while (time_index + 1 < result.shape.times.size() && !exceeds_threshold(time_index))
      ++time_index;
    return result.shape.times[time_index];
  };
  const double widening_time =
      find_first_time([&](std::size_t i) { return 2 * result.at(i, 0).sd > 1; });
  const double divergence_time = find_first_time(
      [&](std::size_t i) { return std::abs(result.at(i, 0).mean - reference.values[3 * i]) > 1; });
  EXPECT_LE(widening_time, divergence_time);
  EXPECT_GT(widening_time, divergence_time - 2);
  EXPECT_NEAR(result.predictable_until.value_or(0), divergence_time, 2);
}

TEST(Coverage, IntervalCoversRoundingErrorWhenMethodIsExact) {
  for (const Precision precision : {Precision::double_precision, Precision::single_precision}) {
    const Problem problem =
        make_scalar_problem("0.1", "0.7", "[0, 3]", "[reference]\nu = '0.7 + 0.1*t'");
    EXPECT_GE(measure_coverage(problem, precision).coverage, 0.95);
    EXPECT_GE(measure_coverage(override_settings(problem, {"steps=20000"}), precision).coverage,
              0.95);
  }
}

}  // namespace
}  // namespace plume::test
