// The C++ API that docs/install.md documents, through the public headers only.
#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <numbers>
#include <plume/dataset.hpp>
#include <plume/infer.hpp>
#include <plume/pce.hpp>
#include <plume/problem.hpp>
#include <plume/ranks.hpp>
#include <plume/report.hpp>
#include <plume/sink.hpp>
#include <plume/solve.hpp>

#include "support/ensemble.hpp"

namespace plume::test {
namespace {

Problem make_decay_problem() {
  Problem problem = parse_problem(R"toml(
    parameters.k = 1
    initial.u = 1
    equations.u = "-k*u"
    time = { span = [0, 1], save = 11 })toml");
  problem.set("k", "uniform(1, 2)");
  return problem;
}

// The mean of exp(-k) for k uniform on [1, 2].
const double expected_mean = std::exp(-1.0) - std::exp(-2.0);

TEST(PublicApi, SolveWritesFileAndReturnsStatistics) {
  const TemporaryDirectory directory;
  const auto output_sink = open_output(directory / "decay.nc");
  const Result result = solve(make_decay_problem(), {.sinks = {output_sink.get()}});
  const Statistics& final_statistics = result.at(10, 0);
  EXPECT_NEAR(final_statistics.mean, expected_mean, 4 * final_statistics.sd / std::sqrt(1000.0));
  EXPECT_GT(std::filesystem::file_size(directory / "decay.nc"), 1000 * 11 * sizeof(double));
  EXPECT_THAT(describe_result(result), ::testing::HasSubstr("1000 realisations"));
}

TEST(PublicApi, CustomSinkReceivesEveryRealisation) {
  struct ErrorSink : Sink {
    void consume_chunk(const Chunk& chunk) override {
      for (std::int64_t i = 0; i < chunk.realisation_count; ++i, ++realisation_count) {
        const double final_value = chunk.values[10 * chunk.stride + i];
        max_error = std::max(max_error, std::abs(final_value - std::exp(-chunk.inputs[i])));
      }
    }
    std::int64_t realisation_count = 0;
    double max_error = 0;
  } sink;
  solve(make_decay_problem(), {.sinks = {&sink}, .ranks = nullptr});
  EXPECT_EQ(sink.realisation_count, 1000);
  EXPECT_LT(sink.max_error, 1e-5);
}

TEST(PublicApi, PceReturnsClosedFormMean) {
  EXPECT_NEAR(pce(make_decay_problem()).run.at(10, 0).mean, expected_mean, 1e-5);
}

// The mean of a normal observation with a normal prior has a conjugate posterior.
TEST(PublicApi, InferReturnsConjugatePosterior) {
  const TemporaryDirectory directory;
  directory.write_file("data.csv", "time,y\n1,2\n");
  const InferResult result = infer(read_problem(directory.write_file("fit.toml", R"toml(
    parameters.k = "normal(0, 1)"
    initial.u = 0
    equations.u = "k"
    time.span = [0, 1]
    data.file = "data.csv"
    likelihood.y = "normal(u, 1)")toml")));
  EXPECT_NEAR(result.estimates.at(0).statistics.mean, 1, 0.03);
  EXPECT_NEAR(result.estimates.at(0).statistics.sd, 1 / std::numbers::sqrt2, 0.03);
}

}  // namespace
}  // namespace plume::test
