#include <fmt/format.h>

#include <cmath>

#include "codegen/program.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Indices, PeriodicIndexMatchesFourierModeDecay) {
  const Result result = solve(parse_problem(R"toml(
    parameters.N = 200
    indices.i = { range = [0, "N - 1"], periodic = true }
    initial."u[i]" = "2 + cos(2*pi*7*i/N)"
    equations."u[i]" = "u[i-1] - 2*u[i] + u[i+1]"
    outputs.total = "sum(i, u[i])"
    time = { span = [0, 5], save = 2 }
    solver.realisations = 50)toml"),
                              make_cpu_options());
  const double decay_factor = std::exp(-5 * 4 * std::pow(std::sin(M_PI * 7 / 200), 2));
  for (int i = 0; i < 200; ++i)
    EXPECT_NEAR(get_final_statistics(result, i).mean,
                2 + decay_factor * std::cos(2 * M_PI * 7 * i / 200), 1e-7);
  EXPECT_NEAR(get_final_statistics(result, 200).mean, 400, 1e-6);
}

TEST(Indices, CombinesTwoIndicesListsAndElementOverrides) {
  Problem problem = parse_problem(R"toml(
    parameters.k = [1, 2, 3]
    indices = { i = [1, 2], j = [1, 3] }
    initial = { a = 1, "a[2, 1]" = 5 }
    equations = { "a[i, j]" = "-i*k[j]*a[i, j]", "a[1, 3]" = 0 }
    time.span = [0, 1])toml");
  problem.set("k[2]", "0.5");
  const Result result = solve(problem, make_cpu_options());
  EXPECT_THAT(result.shape.variables.elements,
              ElementsAre("a[1,1]", "a[1,2]", "a[1,3]", "a[2,1]", "a[2,2]", "a[2,3]"));
  const double expected[] = {std::exp(-1),     std::exp(-0.5), 1,
                             5 * std::exp(-2), std::exp(-1),   std::exp(-6)};
  for (int i = 0; i < 6; ++i)
    EXPECT_NEAR(get_final_statistics(result, i).mean, expected[i], 1e-5 * expected[i]);
}

TEST(Indices, SamplesEachParameterElementIndependently) {
  Recorder recorder;
  record_trajectories(parse_problem(R"toml(
    indices.i = [1, 30]
    parameters."k[i]" = "uniform(0, i)"
    initial.x = 0
    equations."x[i]" = "k[i] + sum(j, 1, i - 1, 0*x[j])"
    time = { span = [0, 2], save = 1 }
    solver.realisations = 40)toml"),
                      recorder);
  for (std::size_t i = 0; i < recorder.values.size(); ++i)
    EXPECT_NEAR(recorder.values[i], 2 * recorder.inputs[i], 1e-11);
  EXPECT_NE(recorder.inputs[1], 2 * recorder.inputs[0]);
}

TEST(Indices, GeneratedSourceSizeIsIndependentOfStateCount) {
  const auto count_source_lines = [](int state_count) {
    Problem problem = load_example("lorenz96");
    problem.set("N", std::to_string(state_count));
    return std::ranges::count(generate_program(build_model(problem)).source, '\n');
  };
  EXPECT_LT(count_source_lines(4000), 2 * count_source_lines(100));
  EXPECT_LT(count_source_lines(4000), 200);
}

TEST(Indices, ReportsInvalidIndexUse) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"'x[i]' = 'x[i+1]'",
       "x[5] is out of range in the equation for x[4]; the subscript ranges from 1 to 4"},
      {"'x[i]' = 'x'", "x takes 1 subscript, but has 0"},
      {"'x[i]' = 'x[i/2]'", "an integer of at most nine digits is required"},
      {"'x[i]' = 'x[t]'", "a constant is required"},
      {"x = 'i'", "the index 'i' has no value"},
      {"'x[1]' = 0\n'x[3]' = 0", "the equation for x[2] is missing"},
      {"'x[i]' = 0\n'x[2]' = 1\n'x[1 + 1]' = 2", "the equation for x[2] is specified twice"},
      {"'x[i]' = 'sum(j, x[j])'", "'j' is not an index"},
      {"'x[n]' = 0", "unknown name 'n'"},
      {"x[i] = 0", "requires quotes"}};
  for (const auto& [equations, message] : cases) {
    const std::string text =
        "indices.i = [1, 4]\ninitial.x = 0\ntime.span = [0, 1]\n[equations]\n" + equations;
    EXPECT_THAT(capture_input_error([&] { build_model(parse_problem(text)); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace plume::test
