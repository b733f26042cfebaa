#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "reference/reference.hpp"
#include "reference/scores.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

Problem make_decay_problem(const std::string& extra_toml = "") {
  return make_scalar_problem("-rate*u", "1", "[0, 1]",
                             "save = 3\n[parameters]\nk = 1\nrate = '2*k'\n" + extra_toml);
}

TEST(Sweep, MapsEachRowToOneRealisation) {
  const TemporaryDirectory directory;
  Recorder recorder;
  record_trajectories(
      make_decay_problem(), recorder,
      {.device = "cpu",
       .sweep_table = directory.write_file("sweep.csv", "U;K;Remarks\n3;0,5;first\n-1;2\n7;0;\n")});
  EXPECT_THAT(recorder.shape.inputs.elements, ::testing::ElementsAre("k", "rate", "initial_u"));
  EXPECT_THAT(
      recorder.get_column(2, 0),
      ::testing::Pointwise(::testing::DoubleNear(1e-5), {3 * std::exp(-1), -std::exp(-4), 7.0}));
}

TEST(Sweep, LargeSortedTableHasAccurateQuantiles) {
  const TemporaryDirectory directory;
  std::string text = "u\n";
  for (int row = 0; row <= 100'000; ++row) text += fmt::format("{}\n", 1.0 * row * row);
  const Statistics initial_statistics =
      solve(make_decay_problem(),
            {.device = "cpu", .sweep_table = directory.write_file("sweep.csv", text)})
          .at(0, 0);
  EXPECT_EQ(initial_statistics.count, 100'001);
  EXPECT_NEAR(std::sqrt(initial_statistics.lower_quantile), 2500, 5);
  EXPECT_NEAR(std::sqrt(initial_statistics.median), 50'000, 5);
  EXPECT_NEAR(std::sqrt(initial_statistics.upper_quantile), 97'500, 5);
}

TEST(Sweep, RejectsInvalidColumns) {
  const TemporaryDirectory directory;
  const auto capture_sweep_error = [&](const char* text) {
    return capture_input_error([&] {
      solve(make_decay_problem(),
            {.device = "cpu", .sweep_table = directory.write_file("s.csv", text)});
    });
  };
  EXPECT_THAT(capture_sweep_error("rates\n1\n"),
              HasSubstr("s.csv:1:1: the column 'rates' is neither a parameter "
                        "nor a state; did you mean 'rate'?"));
  EXPECT_THAT(capture_sweep_error("k,K\n1,2\n"), HasSubstr("two columns specify 'k'"));
  EXPECT_THAT(capture_sweep_error("k[2]\n1\n"), HasSubstr("does not identify a scalar"));
  EXPECT_THAT(capture_sweep_error("k,u\n1,2\n3,\n"),
              HasSubstr("s.csv:3:1: the column 'u' has no value"));
}

TEST(Score, MatchesMetricDefinitions) {
  Result result;
  result.shape = {.times = {0, 1, 2, 3}, .variables = {{"u"}, {}}};
  result.summary = {
      {.mean = 1, .sd = 0}, {.mean = 2.5, .sd = 1}, {.mean = 4, .sd = 0.25}, {.mean = 9, .sd = 1}};
  const Score actual = compute_scores(result.shape, result.summary, {{1, 2, 3, NAN}, ""}).at(0);
  EXPECT_DOUBLE_EQ(actual.rmse, std::sqrt(1.25 / 3));
  EXPECT_DOUBLE_EQ(actual.smse, 1.25 / 2);
  EXPECT_DOUBLE_EQ(
      actual.msll,
      (0.25 + 16 + std::log(2 * std::numbers::pi) + std::log(2 * std::numbers::pi / 16)) / 2);
  EXPECT_DOUBLE_EQ(actual.coverage, 2.0 / 3);
}

TEST(Score, ClosedFormTableAndSolvedReferencesAgree) {
  const TemporaryDirectory directory;
  directory.write_file(
      "truth.csv", fmt::format("Time,u\n1,{}\n0.25,9\n0.5,{}\n0,1\n", std::exp(-2), std::exp(-1)));
  const auto compute_rmse = [](const Problem& problem) {
    return solve(override_settings(problem, {"steps=20"}), {.device = "cpu", .should_score = true})
        .scores.at(0)
        .rmse;
  };
  const double expected = compute_rmse(make_decay_problem("[reference]\nu = 'exp(-rate*t)'"));
  EXPECT_GT(expected, 1e-7);
  EXPECT_NEAR(compute_rmse(make_decay_problem()), expected, 1e-13);
  EXPECT_NEAR(compute_rmse(read_problem(directory.write_file(
                  "p.toml", make_decay_problem("[reference]\nfile = 'truth.csv'").text))),
              expected, 1e-15);
}

// The errors reported in the thesis are upper bounds for a correct solver.
TEST(Score, SourceExamplesMeetThesisErrorAndCoverage) {
  for (const auto& [name, max_rmse] : {std::pair{"thesis_sir", 0.003},
                                       {"thesis_fitzhugh_nagumo", 0.1},
                                       {"thesis_lorenz", 10.0},
                                       {"lecture_lorenz", 10.0}}) {
    const Result result = solve(load_example(std::string("sources/") + name),
                                {.device = "cpu", .should_score = true});
    EXPECT_EQ(result.failed_count, 0);
    for (const Score& actual : result.scores) {
      EXPECT_LT(actual.rmse, max_rmse) << name;
      // The lecture example sets a fixed alpha that is too large for the sd to cover the error.
      EXPECT_EQ(actual.coverage > 0.95, std::string_view(name).starts_with("thesis")) << name;
    }
  }
}

}  // namespace
}  // namespace plume::test
