#include <fmt/format.h>

#include <cmath>

#include "plume/pce.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsNan;
using ::testing::Pointwise;

PceResult run_expansion(Problem problem, const PceSettings& settings = {},
                        const RunOptions& options = make_cpu_options()) {
  problem.pce = settings;
  return pce(problem, options);
}

std::vector<double> get_last_values(const std::vector<double>& values, std::ptrdiff_t value_count) {
  return {values.end() - value_count, values.end()};
}

// The closed forms of Ishigami and Homma (1990), for a = 7 and b = 0.1.
void expect_ishigami_statistics(const PceResult& result, double tolerance) {
  const double pi4 = std::pow(M_PI, 4);
  const double first_variance = std::pow(1 + 0.1 * pi4 / 5, 2) / 2;
  const double second_variance = 49.0 / 8;
  const double interaction_variance = 0.01 * pi4 * pi4 * (1.0 / 18 - 1.0 / 50);
  const double variance = first_variance + second_variance + interaction_variance;
  ASSERT_EQ(result.sources.back(), StatisticsSource::expansion);
  EXPECT_NEAR(get_final_statistics(result.run, 1).mean, 3.5, tolerance);
  EXPECT_NEAR(std::pow(get_final_statistics(result.run, 1).sd, 2), variance, 10 * tolerance);
  EXPECT_THAT(get_last_values(result.first_order, 3),
              Pointwise(DoubleNear(tolerance),
                        {first_variance / variance, second_variance / variance, 0.0}));
  EXPECT_THAT(get_last_values(result.total_order, 3),
              Pointwise(DoubleNear(tolerance),
                        {(first_variance + interaction_variance) / variance,
                         second_variance / variance, interaction_variance / variance}));
}

TEST(Pce, EveryRuleMatchesIshigamiClosedForm) {
  expect_ishigami_statistics(run_expansion(load_example("ishigami"), {.degree = 16}), 1e-8);
  expect_ishigami_statistics(
      run_expansion(load_example("ishigami"), {.rule = CoefficientRule::sparse, .degree = 16}),
      1e-8);
  expect_ishigami_statistics(run_expansion(load_example("ishigami"),
                                           {.rule = CoefficientRule::least_squares, .degree = 16}),
                             1e-7);
  expect_ishigami_statistics(
      run_expansion(load_example("ishigami"), {.degree = 20, .hyperbolic_exponent = 0.7}), 1e-7);
  expect_ishigami_statistics(run_expansion(load_example("ishigami")), 1e-5);
  for (const CoefficientRule rule : {CoefficientRule::sampling, CoefficientRule::importance})
    expect_ishigami_statistics(run_expansion(load_example("ishigami"), {.rule = rule}), 2e-3);
  expect_ishigami_statistics(
      run_expansion(load_example("ishigami"), {.surrogate = SurrogateKind::gaussian_process}),
      2e-4);
}

TEST(Pce, DecayWithSquaredRateMatchesClosedForm) {
  const PceResult result = run_expansion(
      make_scalar_problem("-k^2*u", "1", "[0, 1]", "[parameters]\nk = 'uniform(-1, 1)'"));
  EXPECT_NEAR(get_final_statistics(result.run).mean, 0.7468241, 1e-7);
  EXPECT_NEAR(std::pow(get_final_statistics(result.run).sd, 2), 0.0403977, 1e-7);
  EXPECT_NEAR(get_final_statistics(result.run).median, std::exp(-0.25), 1e-3);
  EXPECT_NEAR(get_final_statistics(result.run).lower_quantile, std::exp(-0.975 * 0.975), 1e-3);
  EXPECT_FALSE(result.first_unconverged_time);
}

TEST(Pce, InputIndependentModelReturnsConstant) {
  const std::string inputs_toml = "[indices]\ni = [1, 11]\n[parameters]\n'p[i]' = 'normal(i, 1)'";
  const PceResult constant_result =
      run_expansion(make_scalar_problem("0", "4.2", "[0, 1]", inputs_toml));
  EXPECT_EQ(std::pair(get_final_statistics(constant_result.run).mean,
                      get_final_statistics(constant_result.run).sd),
            std::pair(4.2, 0.0));
  const PceResult decay_result =
      run_expansion(make_scalar_problem("-u", "1", "[0, 1]", inputs_toml));
  EXPECT_NEAR(get_final_statistics(decay_result.run).mean, std::exp(-1),
              2 * get_final_statistics(decay_result.run).sd);
  EXPECT_NEAR(decay_result.solver_sd.back() / get_final_statistics(decay_result.run).sd, 1, 0.1);
  for (const PceResult* result : {&constant_result, &decay_result}) {
    EXPECT_THAT(result->first_order, Each(IsNan()));
    EXPECT_THAT(result->total_order, Each(IsNan()));
    EXPECT_FALSE(result->first_unconverged_time);
  }
}

TEST(Pce, SkewedAndTruncatedInputsMatchMonteCarlo) {
  Problem problem = override_settings(load_example("sir"), {"realisations=1e6"});
  problem.save_count = 5;
  problem.set("beta", "truncated(lognormal(-1.4, 0.2), 0.2, 0.4)");
  problem.set("gamma", "gamma(100, 1000)");
  problem.set("I", "truncated(beta(4, 300), 0.005, 0.05)");
  problem.set("R", "truncated(normal(0, 0.02), 0, inf)");
  const PceResult result = run_expansion(problem);
  const Result sampled_result = solve(problem, make_cpu_options());
  ASSERT_FALSE(result.first_unconverged_time);
  for (std::size_t cell = 1; cell < sampled_result.summary.size(); ++cell) {
    const Statistics& expected = sampled_result.summary[cell];
    const Statistics& actual = result.run.summary[cell];
    EXPECT_NEAR(actual.mean, expected.mean, 0.004 * expected.sd) << cell;
    EXPECT_NEAR(actual.sd, expected.sd, 0.01 * expected.sd) << cell;
    EXPECT_NEAR(actual.median, expected.median, 0.02 * expected.sd) << cell;
    EXPECT_NEAR(actual.upper_quantile, expected.upper_quantile, 0.08 * expected.sd) << cell;
  }
}

TEST(Pce, SelectsLeastSquaresForManyInputs) {
  const PceResult result = run_expansion(make_scalar_problem(
      "sum(i, i*p[i])", "0", "[0, 1]",
      "save = 2\n[indices]\ni = [1, 20]\n[parameters]\n'p[i]' = 'exponential(1)'"));
  EXPECT_EQ(result.settings.rule, CoefficientRule::least_squares);
  EXPECT_NEAR(get_final_statistics(result.run).mean, 210, 1e-8);
  EXPECT_NEAR(result.first_order.back(), 400.0 / 2870, 1e-9);
}

TEST(Pce, SeparatesSolverVarianceFromInputVariance) {
  const Problem problem = override_settings(
      make_scalar_problem("k", "0", "[0, 1]", "save = 1\n[parameters]\nk = 'normal(1, 0.1)'"),
      {"method=uniform", "steps=10", "alpha=10"});
  Problem fixed_input_problem = override_settings(problem, {"realisations=20000"});
  fixed_input_problem.set("k", "1");
  const double solver_sd = get_final_statistics(solve(fixed_input_problem, make_cpu_options())).sd;
  ASSERT_THAT(solver_sd, AllOf(::testing::Gt(0.02), ::testing::Lt(0.05)));
  const PceResult result = run_expansion(problem);
  ASSERT_EQ(result.sources.back(), StatisticsSource::expansion);
  EXPECT_GT(result.settings.replicate_count, 1);
  EXPECT_NEAR(result.solver_sd.back(), solver_sd, 0.08 * solver_sd);
  EXPECT_NEAR(get_final_statistics(result.run).sd, std::hypot(0.1, solver_sd), 0.005);
}

TEST(Pce, FallsBackToSamplingWhereLorenzIsUnconverged) {
  Problem problem = load_example("lorenz");
  problem.set("rho", "uniform(27.9, 28.1)");
  const PceResult result = run_expansion(problem, {.degree = 6});
  const Result sampled_result = solve(problem, make_cpu_options());
  EXPECT_THAT(result.first_unconverged_time.value_or(0),
              AllOf(::testing::Gt(2), ::testing::Lt(10)));
  EXPECT_EQ(result.sources[30], StatisticsSource::expansion);
  for (std::size_t cell = 300; cell < sampled_result.summary.size(); ++cell) {
    ASSERT_EQ(result.sources[cell], StatisticsSource::sampling);
    ASSERT_EQ(result.run.summary[cell].sd, sampled_result.summary[cell].sd);
    ASSERT_THAT(result.total_order[cell], IsNan());
  }
  EXPECT_THAT(evaluate_surrogate(result.surrogate, std::vector{28.0}).values.back(), IsNan());
}

TEST(Pce, FallsBackToSamplingForDiscontinuityHeavyTailOrLowDegree) {
  for (const char* equation : {"if(k > 0.3, 1, 0)", "exp(4*k)", "1/k"}) {
    EXPECT_EQ(run_expansion(make_scalar_problem(equation, "0", "[0, 1]",
                                                "save = 1\n[parameters]\nk = 'normal(0, 1)'"),
                            {.degree = 8})
                  .sources.back(),
              StatisticsSource::sampling)
        << equation;
  }
  EXPECT_EQ(run_expansion(load_example("ishigami"), {.degree = 3}).sources.back(),
            StatisticsSource::sampling);
}

TEST(Pce, FailedNodeIsCountedAndInvalidatesOnlyLaterTimes) {
  const PceResult result = run_expansion(
      make_scalar_problem(
          "k*u^2", "1", "[0, 1]",
          "save = [0.2, 1]\n[parameters]\nk = 'uniform(0, 2)'\n[solver]\nrealisations = 500"),
      {.degree = 5});
  EXPECT_EQ(result.failed_node_count, 3);
  EXPECT_THAT(result.sources,
              ::testing::ElementsAre(StatisticsSource::expansion, StatisticsSource::sampling));
  EXPECT_NEAR(result.run.at(0, 0).mean, -std::log(0.6) / 0.4, 1e-5);
  EXPECT_NEAR(get_final_statistics(result.run).count, 250, 40);
}

TEST(Pce, ChunkSizeAffectsOnlyRounding) {
  for (const CoefficientRule rule : {CoefficientRule::tensor, CoefficientRule::least_squares}) {
    const PceSettings settings{.rule = rule, .degree = 10};
    const std::vector<double> expected =
        run_expansion(load_example("ishigami"), settings).surrogate.coefficients;
    EXPECT_THAT(
        run_expansion(load_example("ishigami"), settings, {.device = "cpu", .chunk_size = 37})
            .surrogate.coefficients,
        Pointwise(DoubleNear(1e-10), expected));
  }
}

TEST(Pce, RejectsInfeasibleExpansions) {
  const Problem eleven_input_problem = make_scalar_problem(
      "0", "0", "[0, 1]", "[indices]\ni = [1, 11]\n[parameters]\n'p[i]' = 'normal(0, 1)'");
  EXPECT_THAT(capture_input_error([&] {
                run_expansion(eleven_input_problem, {.rule = CoefficientRule::tensor, .degree = 8});
              }),
              AllOf(HasSubstr("3.138e+10 nodes"), HasSubstr("least-squares")));
  EXPECT_THAT(capture_input_error([&] {
                run_expansion(eleven_input_problem,
                              {.rule = CoefficientRule::sparse, .degree = 20});
              }),
              HasSubstr("exceeds the node limit"));
  EXPECT_THAT(capture_input_error([&] { run_expansion(eleven_input_problem, {.degree = 20}); }),
              HasSubstr("hyperbolic"));
  EXPECT_THAT(capture_input_error(
                  [&] { run_expansion(eleven_input_problem, {.degree = 3, .node_count = 100}); }),
              HasSubstr("364 terms"));
  EXPECT_THAT(capture_input_error([&] {
                run_expansion(load_example("ishigami"), {.degree = 5, .points_per_axis = 5});
              }),
              HasSubstr("at least 6 points"));
  EXPECT_THAT(capture_input_error(
                  [] { run_expansion(make_scalar_problem("0", "normal(1, 0)", "[0, 1]")); }),
              HasSubstr("no uncertain inputs"));
  EXPECT_THAT(capture_input_error([] {
                run_expansion(make_scalar_problem("0", "normal(a, 1)", "[0, 1]",
                                                  "[parameters]\na = 'normal(0, 1)'"));
              }),
              HasSubstr("independent inputs"));
  EXPECT_THAT(
      capture_input_error([] { make_scalar_problem("0", "0", "[0, 1]", "[pce]\ndegre = 3"); }),
      HasSubstr("test.toml:8:1: unknown key 'degre' in [pce]; did you mean 'degree'?"));
}

TEST(Pce, GaussianProcessSdCoversPredictionError) {
  const Surrogate surrogate =
      run_expansion(load_example("ishigami"),
                    {.surrogate = SurrogateKind::gaussian_process, .node_count = 400})
          .surrogate;
  int covered_count = 0;
  for (int i = 0; i < 200; ++i) {
    const std::vector<double> x = {3 * std::sin(i), 3 * std::sin(2.7 * i), 3 * std::cos(1.3 * i)};
    const Prediction prediction = evaluate_surrogate(surrogate, x);
    covered_count +=
        std::abs(prediction.values[1] - (std::sin(x[0]) * (1 + 0.1 * std::pow(x[2], 4)) +
                                         7 * std::pow(std::sin(x[1]), 2))) < 3 * prediction.sds[1]
            ? 1
            : 0;
    EXPECT_LT(prediction.sds[1], 1);
  }
  EXPECT_GE(covered_count, 180);
}

}  // namespace
}  // namespace plume::test
