#include "support/ensemble.hpp"

namespace plume::test {
namespace {

// Returns a problem in which tail realisations need refinement, some realisations blow up, and
// SLEEF's sin receives arguments from 1 to 1e16.
Problem make_heterogeneous_problem(const std::vector<std::string>& settings) {
  return override_settings(parse_problem(R"toml(
    parameters = { k = "lognormal(0, 1.5)", a = "normal(0, 0.3)", phase = "loguniform(1, 1e16)" }
    initial = { u = 1, v = "normal(1, 0.1)", p = "phase" }
    equations = { u = "k*(sin(p) - u) + exp(-v^2)", v = "a*v^2", p = 0 }
    time = { span = [0, 2], save = 9 }
    solver.realisations = 700)toml"),
                           settings);
}

std::vector<double> compute_trajectories(const Problem& problem, const RunOptions& options) {
  Recorder recorder;
  record_trajectories(problem, recorder, options);
  return recorder.values;
}

class Reproducibility : public ::testing::TestWithParam<std::tuple<const char*, Precision>> {};

TEST_P(Reproducibility, IsBitwiseIdenticalAcrossThreadCountChunkSizeAndEnsembleSize) {
  const auto [method, precision] = GetParam();
  const std::string method_setting = std::string("method=") + method;
  Recorder recorder;
  const Result result =
      record_trajectories(make_heterogeneous_problem({method_setting, "steps=600"}), recorder,
                          {.device = "cpu", .precision = precision, .thread_count = 1});
  ASSERT_GT(result.failed_count, 0);  // these failed at every refinement level
  for (const auto& [thread_count, chunk_size, realisation_count] :
       {std::tuple{2, 0, 700}, {2, 37, 700}, {1, 1, 19}, {2, 500, 901}}) {
    const Problem problem = make_heterogeneous_problem(
        {method_setting, "steps=600", "realisations=" + std::to_string(realisation_count)});
    EXPECT_TRUE(is_bitwise_equal(recorder.values,
                                 compute_trajectories(problem, {.device = "cpu",
                                                                .precision = precision,
                                                                .thread_count = thread_count,
                                                                .chunk_size = chunk_size})))
        << thread_count << " threads, chunks of " << chunk_size;
  }
  EXPECT_FALSE(is_bitwise_equal(
      recorder.values,
      compute_trajectories(make_heterogeneous_problem({method_setting, "steps=600", "seed=1"}),
                           {.device = "cpu", .precision = precision})));
}

INSTANTIATE_TEST_SUITE_P(Methods, Reproducibility,
                         ::testing::Combine(::testing::Values("auto", "uniform"),
                                            ::testing::Values(Precision::double_precision,
                                                              Precision::single_precision)));

TEST(Summary, IsBitwiseIdenticalAcrossThreadCounts) {
  const auto collect_statistics = [](int thread_count) {
    std::vector<double> values;
    for (const Statistics& statistics :
         solve(override_settings(load_example("sir"), {"realisations=9000"}),
               {.device = "cpu", .thread_count = thread_count})
             .summary) {
      values.insert(values.end(), {statistics.mean, statistics.sd, statistics.lower_quantile,
                                   statistics.median, statistics.upper_quantile});
    }
    return values;
  };
  EXPECT_TRUE(is_bitwise_equal(collect_statistics(1), collect_statistics(2)));
}

}  // namespace
}  // namespace plume::test
