#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cmath>
#include <random>

#include "codegen/program.hpp"
#include "device/cpu/cpu_device.hpp"
#include "expression/interpreter.hpp"
#include "support/direct_solver.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

constexpr double u = 0.7;
constexpr double t = 1.3;

double interpret_expression(const std::string& text) {
  const Model model = build_model(make_scalar_problem(text, "0", "[0, 1]"));
  Interpreter interpreter(model.graph, model.system.derivatives);
  std::vector<Lanes> state(1);
  state[0].fill(u);
  interpreter.evaluate_roots(t, state, {});
  return interpreter[0][5];
}

using ExpressionSamples = std::vector<std::pair<std::string, double>>;

ExpressionSamples list_reference_samples() {
  ExpressionSamples samples = {{"-u^2", -u * u},
                               {"2^-u", std::pow(2, -u)},
                               {"2^3^u", std::pow(2, std::pow(3, u))},
                               {"u**3", u * u * u},
                               {"1/2*u", 0.35},
                               {"u - 1 - 2", u - 3},
                               {"u/2/4", u / 8},
                               {"u^-2.5", std::pow(u, -2.5)},
                               {"u^0", 1},
                               {"(-u)^7", -std::pow(u, 7)},
                               {".5e1*u + 1.", 4.5},
                               {"pi*u", M_PI * u},
                               {"u < 1 and t < 1", 0},
                               {"u > 1 or t >= 1.3", 1},
                               {"1 or 0 and 0*u", 1},
                               {"0 < u < 0.5", 0},
                               {"u != 1", 1},
                               {"not(u <= 0.7)", 0},
                               {"u == 0.7", 1},
                               {"if(u > 1, 1/0, t)", t},
                               {"min(3, u, t)", u},
                               {"max(u, t)", t},
                               {"abs(-u)", u},
                               {"sign(-u)", -1},
                               {"ln(u)", std::log(u)},
                               {"sqrt(u)", std::sqrt(u)},
                               {"gamma(u)", std::tgamma(u)},
                               {"sum(j, 1, 100, j*u)", 5050 * u}};
#define PLUME_ADD_UNARY(name, accuracy)                                           \
  for (const double x : {u, 1 + u}) {                                             \
    if (!std::isnan(std::name(x)))                                                \
      samples.emplace_back(x == u ? #name "(u)" : #name "(1 + u)", std::name(x)); \
  }
#define PLUME_ADD_BINARY(name, accuracy) samples.emplace_back(#name "(t, u)", std::name(t, u));
  PLUME_UNARY_FUNCTIONS(PLUME_ADD_UNARY)
  PLUME_BINARY_FUNCTIONS(PLUME_ADD_BINARY)
  return samples;
}

// Returns a random expression and its value. Repeated subexpressions are frequent, as in real
// equations.
std::pair<std::string, double> generate_expression(std::mt19937& generator, int depth) {
  if (depth == 0)
    return ExpressionSamples{{"u", u}, {"t", t}, {"2", 2}, {"0.25", 0.25}}[generator() % 4];
  const auto [left_text, left_value] = generate_expression(generator, depth - 1);
  const auto [right_text, right_value] =
      generate_expression(generator, static_cast<int>(generator() % depth));
  const ExpressionSamples candidates = {
      {"({0} + {1})", left_value + right_value},
      {"({0} - {1})", left_value - right_value},
      {"({1} - {0})", right_value - left_value},
      {"({0}*{1})", left_value * right_value},
      {"({0}/(1 + {1}^2))", left_value / (1 + right_value * right_value)},
      {"(-{0})", -left_value},
      {"sin({0})", std::sin(left_value)},
      {"max({0}, {1})", std::max(left_value, right_value)}};
  const auto& [format_string, value] = candidates[generator() % candidates.size()];
  return {fmt::format(fmt::runtime(format_string), left_text, right_text), value};
}

void expect_compiled_values(const ExpressionSamples& samples, Precision precision) {
  std::string outputs_toml = "[outputs]\n";
  for (std::size_t i = 0; i < samples.size(); ++i)
    outputs_toml += fmt::format("y{} = '{}'\n", i, samples[i].first);
  const DirectResult result =
      solve_without_pilot(*open_cpu(), make_scalar_problem("0", "0.7", "[1.3, 1.3]", outputs_toml),
                          {.precision = precision});
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const double tolerance = (precision == Precision::single_precision ? 1e-5 : 1e-13) *
                             (1 + std::abs(samples[i].second));
    EXPECT_NEAR(result.values[1 + i], samples[i].second, tolerance) << samples[i].first;
  }
}

TEST(Expressions, InterpreterMatchesExpectedValues) {
  for (const auto& [text, value] : list_reference_samples())
    EXPECT_NEAR(interpret_expression(text), value, 1e-14 * (1 + std::abs(value))) << text;
}

TEST(Expressions, CompiledValuesMatchForEverySimdTarget) {
  for (const char* simd_target : {"", "avx2", "sse2"}) {
    setenv("PLUME_SIMD", simd_target, 1);
    if (!get_device_reports().front().is_usable) continue;
    expect_compiled_values(list_reference_samples(), Precision::double_precision);
    expect_compiled_values(list_reference_samples(), Precision::single_precision);
  }
  unsetenv("PLUME_SIMD");
}

RC_GTEST_PROP(Expressions, InterpreterMatchesRandomExpressions, (unsigned seed)) {
  std::mt19937 generator(seed);
  const auto [text, value] = generate_expression(generator, 6);
  RC_ASSERT(std::abs(interpret_expression(text) - value) <= 1e-12 * (1 + std::abs(value)));
}

TEST(Expressions, CompiledRandomExpressionsMatchUnrolledAndInLoops) {
  std::mt19937 generator(7);
  for (const int expression_count : {12, 300}) {
    ExpressionSamples samples;
    for (int i = 0; i < expression_count; ++i)
      samples.push_back(generate_expression(generator, 1 + i % 5));
    expect_compiled_values(samples, Precision::double_precision);
  }
}

RC_GTEST_PROP(Expressions, ArbitraryTextIsParsedOrRejected, ()) {
  const std::string alphabet = "ut12.e+-*/^()[],<=> ifsum";
  Problem problem = make_scalar_problem("u", "0", "[0, 1]");
  problem.equations[0].formula.text =
      *rc::gen::container<std::string>(rc::gen::elementOf(alphabet));
  try {
    RC_ASSERT(build_model(problem).get_state_count() == 1);
  } catch (const InputError& error) {
    RC_ASSERT(std::string(error.what()).starts_with("test.toml:2:"));
  }
}

TEST(Expressions, UserIdentifiersAreUnrestrictedAndAbsentFromGeneratedSource) {
  const Problem problem = parse_problem(R"toml(
    parameters = { gamma = 1, lambda = 2, e = 3, int = 4, "β" = 5, beta = "beta(2, 5)", exp = 6, and = 7, include = 8 }
    initial.I = 0
    equations.I = "gamma + lambda + e + int + β + exp + and + include + 0*beta"
    time.span = [0, 1])toml");
  EXPECT_NEAR(get_final_statistics(solve(problem, make_cpu_options())).mean, 36, 1e-12);
  EXPECT_THAT(generate_program(build_model(problem)).source,
              ::testing::Not(::testing::ContainsRegex("gamma|lambda|β|include|beta")));
}

TEST(Expressions, GeneratedSourceIsIndependentOfValues) {
  Problem problem = load_example("lorenz");
  const std::string original_source = generate_program(build_model(problem)).source;
  problem.set("rho", "99.96");
  problem.set("x", "1");
  EXPECT_EQ(generate_program(build_model(problem)).source, original_source);
}

}  // namespace
}  // namespace plume::test
