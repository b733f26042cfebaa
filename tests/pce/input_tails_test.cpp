// Tests of pce and infer where the result depends on a tail of the input distribution or on a
// region in which the solve fails.
#include <fmt/format.h>

#include <cmath>

#include "model/tail_design.hpp"
#include "plume/report.hpp"
#include "support/fit_problem.hpp"

namespace plume::test {
namespace {

// Infers k from exact values of `solution` at 20 times.
InferResult fit_solution(const std::string& prior, const std::string& equation,
                         double initial_value, double (*solution)(double), double sd) {
  std::string table_text = "time,y\n";
  for (int i = 1; i <= 20; ++i) table_text += fmt::format("{},{}\n", i / 4.0, solution(i / 4.0));
  const FitProblem fit(fmt::format("parameters.k = '{}'\nequations.x = '{}'\ninitial.x = {}\n"
                                   "time.span = [0, 5]\nlikelihood.y = 'normal(x, {})'",
                                   prior, equation, initial_value, sd),
                       table_text);
  return infer(fit.problem, make_cpu_options());
}

TEST(TailDesign, WeightsIntegrateToRareEventProbability) {
  for (const std::size_t input_count : {1, 2, 10}) {
    double total_weight = 0;
    double rare_weight = 0;
    for (const TailPoint& point : sample_tails(input_count, 20'000, 1)) {
      total_weight += point.weight;
      rare_weight += point.probabilities.back() < 1e-7 ? point.weight : 0;
    }
    EXPECT_NEAR(total_weight, 1, 0.02);
    EXPECT_NEAR(rare_weight, 1e-7, 2e-8);
  }
}

TEST(ExpansionTails, ReportsVarianceFromUnsampledTails) {
  for (const char* output : {"b + 1000*max(0, a - 3.5)", "1 + 1e5*max(0, a - 4.5)"}) {
    const PceResult result =
        pce(make_scalar_problem("0", "0", "[0, 0]",
                                fmt::format("[parameters]\na = 'normal(0, 1)'\nb = 'normal(0, 1)'\n"
                                            "[outputs]\ny = '{}'",
                                            output)),
            make_cpu_options());
    EXPECT_EQ(result.sources.back(), StatisticsSource::sampling) << output;
    EXPECT_THAT(describe_failures(result),
                testing::HasSubstr("the sd of y at t = 0 is unreliable"));
  }
}

// The decay rate matches the data only near k = 4, where the prior has 1e-4 of its mass.
TEST(PosteriorTails, FindsModeInPriorTail) {
  const InferResult result = fit_solution(
      "normal(0, 1)", "-(0.65*exp(-k^2) + 0.7*exp(-((k - 4)/0.5)^2))*x", 1,
      [](double t) { return std::exp(-0.7 * t); }, 0.01);
  EXPECT_EQ(describe_failures(result), "");
  EXPECT_NEAR(result.estimates[0].statistics.mean, 4, 0.02);
}

// The data gives only a lower bound on k, near 1.15, so the posterior is the normal prior's tail.
TEST(PosteriorTails, SelectsStiffMethodWhenPriorRequiresIt) {
  const InferResult result =
      fit_solution("normal(0, 2)", "-10^k*(x - 1)", 0, [](double) { return 1.0; }, 0.02);
  EXPECT_EQ(result.run.settings.method, Method::stiff);
  double total_mass = 0;
  double first_moment = 0;
  for (int i = 0; i < 1200; ++i) {
    const double k = i / 100.0;
    double sum_of_squares = 0;
    for (int row = 1; row <= 20; ++row) sum_of_squares += std::exp(-2 * std::pow(10, k) * row / 4);
    const double density = std::exp(-k * k / 8 - sum_of_squares / 2 / 0.02 / 0.02);
    total_mass += density;
    first_moment += k * density;
  }
  EXPECT_NEAR(result.estimates[0].statistics.mean, first_moment / total_mass, 0.05);
}

// For k > 0.4, x reaches 0, the boundary of the domain of sqrt(x), before the last observation.
TEST(PosteriorTails, ReportsUnsolvablePosteriorRegion) {
  const InferResult result = fit_solution(
      "uniform(0.1, 1)", "-k*sqrt(x)", 1,
      [](double t) { return std::pow(std::max(0.0, 1 - 0.25 * t), 2); }, 0.1);
  EXPECT_THAT(describe_failures(result), testing::HasSubstr("may omit part"));
}

}  // namespace
}  // namespace plume::test
