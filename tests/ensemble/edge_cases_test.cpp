// Edge cases that are known sources of solver errors.
#include <fmt/format.h>

#include <cmath>

#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

class AllMethods : public ::testing::TestWithParam<const char*> {
 protected:
  static Problem apply_method(const Problem& problem, std::vector<std::string> settings = {}) {
    settings.push_back(fmt::format("method={}", GetParam()));
    return override_settings(problem, settings);
  }
  static Result solve_with_method(const Problem& problem,
                                  const std::vector<std::string>& settings = {}) {
    return solve(apply_method(problem, settings), make_cpu_options());
  }
  static double get_tolerance() { return std::string(GetParam()) == "auto" ? 1e-5 : 3e-3; }
};

TEST_P(AllMethods, ZeroLengthSpanReturnsInitialValue) {
  for (const auto& settings : {std::vector<std::string>{}, {"steps=10"}}) {
    const Result result =
        solve_with_method(make_scalar_problem("1/(t - 2)", "3", "[2, 2]"), settings);
    ASSERT_THAT(result.shape.times, ::testing::ElementsAre(2));
    EXPECT_EQ(std::tuple(get_final_statistics(result).mean, get_final_statistics(result).sd,
                         result.failed_count),
              std::tuple(3, 0, 0));
  }
}

TEST_P(AllMethods, SupportsReversedOffsetAndTinySpans) {
  for (const auto& [start_time, end_time] : {std::pair{-1.0, -3.0},
                                             {-3.0, -1.0},
                                             {1.0, -1.0},
                                             {1e9, 1e9 + 2},
                                             {0.0, 1e-200},
                                             {5.0, 5 + 1e-9}}) {
    const Result result = solve_with_method(
        make_scalar_problem("-u", "1", fmt::format("[{}, {}]", start_time, end_time), "save = 8"));
    EXPECT_EQ(result.shape.times.back(), end_time);
    for (std::size_t i = 0; i < result.shape.times.size(); ++i) {
      const double expected = std::exp(start_time - result.shape.times[i]);
      EXPECT_NEAR(result.at(i, 0).mean, expected, get_tolerance() * std::max(expected, 1.0))
          << start_time << " to " << end_time;
    }
  }
}

TEST_P(AllMethods, LastStepEndsExactlyAtSpanEnd) {
  for (const int step_count : {1, 3, 7, 10, 49, 1000}) {
    // sqrt(1 - t) is undefined for any t beyond the end of the span.
    const Result result = solve_with_method(make_scalar_problem("1 + 0*sqrt(1 - t)", "0", "[0, 1]"),
                                            {fmt::format("steps={}", step_count)});
    EXPECT_EQ(std::tuple(result.step_count, result.failed_count, result.shape.times.back()),
              std::tuple(step_count, 0, 1));
    EXPECT_NEAR(get_final_statistics(result).mean, 1, 1e-12);
  }
}

TEST_P(AllMethods, PreservesConstantStatesExactly) {
  const Problem problem = apply_method(
      parse_problem("initial = { c = 0.1, zero = 0, rest = 1, u = 1 }\ntime.span = [0, 5]\n"
                    "equations = { c = 0, zero = 'zero*u', rest = '1 - rest', u = '-c*u' }"));
  for (const Precision precision : {Precision::double_precision, Precision::single_precision}) {
    const Result result = solve(problem, {.device = "cpu", .precision = precision});
    const double expected_constants[] = {precision == Precision::single_precision ? 0.1F : 0.1, 0,
                                         1};
    for (std::size_t time_index = 0; time_index < result.shape.times.size(); ++time_index) {
      for (int i = 0; i < 3; ++i)
        ASSERT_EQ(std::pair(result.at(time_index, i).mean, result.at(time_index, i).sd),
                  std::pair(expected_constants[i], 0.0));
    }
    EXPECT_NEAR(get_final_statistics(result, 3).mean, std::exp(-0.5), get_tolerance());
  }
}

TEST_P(AllMethods, BlowUpDoesNotAffectOtherRealisations) {
  const Problem problem = make_scalar_problem(
      "k*u^2", "1", "[0, 1]",
      "save = 11\n[parameters]\nk = 'uniform(0, 2)'\n[solver]\nrealisations = 300");
  for (const auto& settings : {std::vector<std::string>{}, {"steps=100"}}) {
    Recorder recorder;
    const Result result = record_trajectories(apply_method(problem, settings), recorder);
    EXPECT_NEAR(result.failed_count, 150, 30);
    EXPECT_EQ(get_final_statistics(result).count, 300 - result.failed_count);
    EXPECT_EQ(result.at(4, 0).count, 300);
    const double tolerance = settings.empty() ? 100 * get_tolerance() : 0.3;
    for (int i = 0; i < 300; ++i) {
      const double k = recorder.inputs[i];
      if (k < 0.9) {
        EXPECT_NEAR(recorder.get_value(i, 10, 0) * (1 - k), 1, tolerance) << k;
      } else if (k > 1 + 10 * get_tolerance()) {
        EXPECT_EQ(recorder.status[i], Status::failed) << k;
        EXPECT_TRUE(std::isnan(recorder.get_value(i, 10, 0)));
        EXPECT_NEAR(recorder.valid_until[i], 1 / k, 0.02);
      }
    }
  }
}

TEST_P(AllMethods, KeepsEarlierTimesWhenAllRealisationsFail) {
  const Result result = solve_with_method(
      make_scalar_problem("u^2", "1", "[0, 2]", "save = [0.5, 1.5]"), {"realisations=20"});
  EXPECT_EQ(result.failed_count, 20);
  EXPECT_NEAR(result.at(0, 0).mean, 2, 2 * result.at(0, 0).sd);
  EXPECT_NEAR(result.at(0, 0).mean, 2, 10 * get_tolerance());
  EXPECT_EQ(result.at(1, 0).count, 0);
}

TEST_P(AllMethods, ResolvesShortPulse) {
  for (const char* pulse :
       {"if(t > 31 and t < 31.05, 20, 0)", "if(abs(t - 31.3) < 0.025, 20, 0)",
        "if(t > start and t < start + 0.05, 20, 0)",
        "exp(-(t - 31.3)^2/(2*0.01^2))/(0.01*sqrt(2*pi))",
        "exp(-((t - start)/0.02)^2)/(0.02*sqrt(pi))", "25/cosh(50*(t - 31.3))^2"}) {
    Recorder recorder;
    record_trajectories(
        apply_method(make_scalar_problem(pulse, "0", "[0, 100]",
                                         "save = 1\n[parameters]\nstart = 'uniform(10, 90)'"),
                     {"realisations=100"}),
        recorder);
    EXPECT_THAT(recorder.values,
                ::testing::Each(::testing::DoubleNear(1, std::max(0.03, 100 * get_tolerance()))))
        << pulse;
  }
}

TEST_P(AllMethods, RejectsUnstableStepCountAndSuggestsStableCount) {
  const Problem problem = make_scalar_problem("-200*u", "1", "[0, 1]");
  const std::string message =
      capture_input_error([&] { solve_with_method(problem, {"steps=20"}); });
  ASSERT_THAT(message, HasSubstr("20 steps are insufficient"));
  const Result result = solve_with_method(
      problem, {fmt::format("steps={}", std::stoi(message.substr(message.find("at least ") + 9))),
                "realisations=50"});
  EXPECT_NEAR(get_final_statistics(result).mean, 0,
              std::max(1e-20, 2 * get_final_statistics(result).sd));
}

INSTANTIATE_TEST_SUITE_P(EdgeCases, AllMethods,
                         ::testing::Values("auto", "squared_exponential", "uniform"),
                         [](const auto& param_info) { return param_info.param; });

TEST(EdgeCases, RefinesTailRealisationsAccurately) {
  Recorder recorder;
  const Result result =
      record_trajectories(make_scalar_problem("k*(cos(t) - u)", "0", "[0, 2]",
                                              "save = 1\n[parameters]\nk = 'lognormal(0, "
                                              "1.5)'\n[solver]\nrealisations = 20000\norder = 4"),
                          recorder);
  EXPECT_GT(result.refined_count, 0);
  EXPECT_EQ(result.failed_count, 0);
  for (std::size_t i = 0; i < recorder.values.size(); ++i) {
    const double k = recorder.inputs[i];
    ASSERT_NEAR(recorder.values[i],
                k * (k * std::cos(2) + std::sin(2) - k * std::exp(-2 * k)) / (1 + k * k), 1e-4)
        << k;
  }
}

TEST(EdgeCases, SolvesStateThatChangesOnlyInRareRealisations) {
  Recorder recorder;
  const Result result = record_trajectories(
      make_scalar_problem(
          "max(0, k*t - 3)", "0", "[0, 1]",
          "save = 1\n[parameters]\nk = 'normal(0, 1)'\n[solver]\nrealisations = 20000"),
      recorder);
  EXPECT_EQ(result.failed_count, 0);
  for (std::size_t i = 0; i < recorder.values.size(); ++i) {
    const double k = recorder.inputs[i];
    ASSERT_NEAR(recorder.values[i], k > 3 ? (k - 3) * (k - 3) / (2 * k) : 0, 1e-4) << k;
  }
}

TEST(EdgeCases, DrawsCoverErrorOfPerRealisationDiscontinuity) {
  Recorder recorder;
  const Problem problem = make_scalar_problem(
      "if(u < level, 1, 3)", "0", "[0, 2]", "save = 1\n[parameters]\nlevel = 'uniform(0.5, 1.5)'");
  EXPECT_EQ(record_trajectories(problem, recorder).failed_count, 0);
  double mean_error = 0;
  double mean_square_error = 0;
  for (std::size_t i = 0; i < recorder.values.size(); ++i) {
    const double error = recorder.values[i] - (6 - 2 * recorder.inputs[i]);
    mean_error += error / 1000;
    mean_square_error += error * error / 1000;
  }
  EXPECT_LT(std::sqrt(mean_square_error), 3e-3);
  EXPECT_LT(std::abs(mean_error), 0.5 * std::sqrt(mean_square_error));
}

TEST(EdgeCases, TransientLargeTermDoesNotLoosenTolerance) {
  EXPECT_NEAR(
      get_final_statistics(solve(make_scalar_problem("1/t", "0", "[1e-12, 1]"), make_cpu_options()))
          .mean,
      std::log(1e12), 1e-4);
  EXPECT_NEAR(get_final_statistics(
                  solve(make_scalar_problem("1e8*exp(-1e8*t)", "1", "[0, 1]"), make_cpu_options()))
                  .mean,
              2, 1e-5);
}

TEST(EdgeCases, UndefinedInitialValueFailsOnlyItsRealisation) {
  const Result result =
      solve(make_scalar_problem("-u", "sqrt(k)", "[0, 1]", "[parameters]\nk = 'uniform(-1, 3)'"),
            make_cpu_options());
  EXPECT_NEAR(result.failed_count, 250, 50);
  EXPECT_EQ(result.at(0, 0).count, 1000 - result.failed_count);
  EXPECT_THAT(capture_input_error(
                  [] { solve(make_scalar_problem("1/u", "0", "[0, 1]"), make_cpu_options()); }),
              HasSubstr("the equation for u is infinite at the start"));
}

TEST(EdgeCases, ExplicitMethodReportsStiffness) {
  const Problem robertson_problem = parse_problem(
      "initial = { a = 1, b = 0, c = 0 }\ntime.span = [0, 1e11]\n"
      "equations = { a = '-0.04*a + 1e4*b*c', b = '0.04*a - 3e7*b^2 - 1e4*b*c', c = '3e7*b^2' }");
  EXPECT_THAT(
      [&] {
        solve(override_settings(robertson_problem, {"method=integrated-wiener"}),
              make_cpu_options());
      },
      ::testing::ThrowsMessage<Error>(HasSubstr("too stiff")));
}

}  // namespace
}  // namespace plume::test
