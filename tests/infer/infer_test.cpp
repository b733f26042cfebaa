// Tests of posteriors against closed forms, quadrature and published references.
#include "plume/infer.hpp"

#include <fmt/format.h>

#include <cmath>

#include "support/fit_problem.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

struct ReferenceMoments {
  double mean, sd;
};

void expect_posterior(const InferResult& result, const std::vector<ReferenceMoments>& expected,
                      double mean_tolerance) {
  EXPECT_TRUE(result.has_converged);
  ASSERT_EQ(result.estimates.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    SCOPED_TRACE(result.run.shape.inputs.elements[i]);
    EXPECT_NEAR(result.estimates[i].statistics.mean, expected[i].mean,
                mean_tolerance * expected[i].sd);
    EXPECT_NEAR(result.estimates[i].statistics.sd, expected[i].sd, 0.1 * expected[i].sd);
    EXPECT_LT(result.estimates[i].rhat, 1.01);
  }
}

// Moments of posteriordb's reference draws (Magnusson et al.), in the example's input order.
const std::vector<ReferenceMoments> lynx_hare_moments = {
    {0.546864, 0.063055}, {0.0277473, 0.0041547}, {0.800095, 0.08937}, {0.0240859, 0.0035281},
    {0.248057, 0.043263}, {0.251017, 0.04359},    {34.0352, 2.9169},   {5.9359, 0.53055}};

class AllSamplers : public ::testing::TestWithParam<const char*> {
 protected:
  static InferResult infer_with_sampler(Problem problem) {
    problem.infer.set_value("sampler", GetParam());
    if (problem.infer.sampler == SamplerKind::hamiltonian) problem.infer.chain_count = 16;
    return infer(problem, make_cpu_options());
  }
};

TEST_P(AllSamplers, MatchesLynxHareReferencePosterior) {
  expect_posterior(infer_with_sampler(load_example("lynx_hare")), lynx_hare_moments, 0.1);
}

// u = b + a t is linear in two normal unknowns. The posterior precision matrix is
// [[4 * 14 + 1, 4 * 6], [4 * 6, 4 * 4 + 1/4]].
TEST_P(AllSamplers, MatchesConjugatePosterior) {
  const FitProblem fit(
      "parameters.a = 'normal(0, 1)'\ninitial.u = 'normal(1, 2)'\nequations.u = 'a'\ntime.span = "
      "[0, 3]\nlikelihood.y = 'normal(u, 0.5)'",
      "t,y\n0,1.2\n1,1.4\n2,2.9\n3,3.1\n");
  const double determinant = 57 * 16.25 - 24 * 24;
  const double rhs_a = 4 * (1.4 + 2 * 2.9 + 3 * 3.1);
  const double rhs_b = 4 * (1.2 + 1.4 + 2.9 + 3.1) + 0.25;
  expect_posterior(infer_with_sampler(fit.problem),
                   {{(16.25 * rhs_a - 24 * rhs_b) / determinant, std::sqrt(16.25 / determinant)},
                    {(57 * rhs_b - 24 * rhs_a) / determinant, std::sqrt(57 / determinant)}},
                   0.05);
}

INSTANTIATE_TEST_SUITE_P(Infer, AllSamplers,
                         ::testing::Values("metropolis", "tempering", "langevin", "hamiltonian"),
                         [](const auto& param_info) { return param_info.param; });

TEST(Infer, EverySeedFindsDominantLynxHareMode) {
  for (int seed = 1; seed <= 8; ++seed)
    expect_posterior(
        infer(override_settings(load_example("lynx_hare"), {fmt::format("seed={}", seed)}),
              make_cpu_options()),
        lynx_hare_moments, 0.1);
}

// The reference is random-walk Metropolis on RK4, with no solver uncertainty.
TEST(Infer, JakStatMatchesIndependentPosterior) {
  expect_posterior(infer(load_example("jakstat_fit"), make_cpu_options()),
                   {{1.9815, 0.2553},
                    {0.96188, 0.84325},
                    {0.099934, 0.015056},
                    {0.18642, 0.023129},
                    {0.0068667, 0.00070935},
                    {0.0050459, 0.00049452},
                    {3.219, 0.91564},
                    {196.36, 18.199}},
                   0.25);
}

// The roots were computed by shooting. Each weight is proportional to the prior density divided by
// the derivative of the boundary residual.
TEST(Infer, FindsOneModePerBoundaryValueSolution) {
  const InferResult result = infer(load_example("lane_emden"), make_cpu_options());
  EXPECT_TRUE(result.has_converged);
  for (const auto& [root, weight] :
       {std::pair(0.9607689, 0.4924), {1.8962051, 0.4650}, {4.4417104, 0.0218}}) {
    const auto matching_mode =
        std::ranges::find_if(result.modes, [expected_mean = root](const Mode& mode) {
          return std::abs(mode.parameters[0].mean - expected_mean) < 1e-5;
        });
    ASSERT_NE(matching_mode, result.modes.end()) << root;
    EXPECT_NEAR(matching_mode->weight, weight, 0.03 * std::sqrt(weight));
  }
}

// The data is exp(-t), rounded to four decimal places.
FitProblem make_precise_decay_fit(const std::string& extra_toml) {
  return {
      "parameters.k = 'uniform(0.5, 1.5)'\ninitial.u = 1\nequations.u = '-k*u'\ntime.span = [0, "
      "2]\nlikelihood.y = 'normal(u, 0.001)'\n" +
          extra_toml,
      "t,y\n0.5,0.6065\n1,0.3679\n1.5,0.2231\n2,0.1353\n"};
}

TEST(Infer, CoarseMeshPosteriorWidensAndCoversTrueValue) {
  const auto infer_statistics = [](const std::string& solver_toml) {
    const InferResult result =
        infer(make_precise_decay_fit("[solver]\n" + solver_toml).problem, make_cpu_options());
    EXPECT_TRUE(result.has_converged) << solver_toml;
    return result.estimates[0].statistics;
  };
  const Statistics fine_statistics = infer_statistics("method = 'uniform'\nsteps = 4000");
  const Statistics coarse_statistics = infer_statistics("method = 'uniform'\nsteps = 100");
  const Statistics noiseless_statistics =
      infer_statistics("method = 'uniform'\nsteps = 100\nalpha = 1e30");
  EXPECT_NEAR(fine_statistics.mean, 1, 2 * fine_statistics.sd);
  EXPECT_NEAR(coarse_statistics.mean, 1, 2 * coarse_statistics.sd);
  EXPECT_GT(coarse_statistics.sd, 3 * fine_statistics.sd);
  EXPECT_LT(noiseless_statistics.sd, 1.2 * fine_statistics.sd);
  EXPECT_GT(std::abs(noiseless_statistics.mean - 1), 4 * noiseless_statistics.sd);
}

TEST(Infer, DefaultMeshAdaptsToDataPrecision) {
  std::string table = "t,y\n";
  for (int i = 1; i <= 8; ++i) table += fmt::format("{},{:.12f}\n", i, std::cos(3 * i));
  const FitProblem fit(
      "parameters.w = 'normal(3, 0.03)'\ninitial = {u = 1, v = 0}\nequations = {u = 'w*v', v = "
      "'-w*u'}\ntime.span = [0, 8]\nlikelihood.y = 'normal(u, 1e-6)'",
      table);
  double fisher_information = 0;
  for (int i = 1; i <= 8; ++i) fisher_information += std::pow(i * std::sin(3 * i) / 1e-6, 2);
  expect_posterior(infer(fit.problem, make_cpu_options()), {{3, 1 / std::sqrt(fisher_information)}},
                   0.15);
}

TEST(Infer, SamplesAlphaAndLengthScale) {
  const InferResult result =
      infer(make_precise_decay_fit("solver = {method = 'uniform', steps = 100}\ninfer = {alpha = "
                                   "'loguniform(1e-2, 1e6)', length_scale = 'uniform(0.5, 2)'}")
                .problem,
            make_cpu_options());
  ASSERT_THAT(result.run.shape.inputs.elements,
              ::testing::ElementsAre("k", "solver_alpha", "solver_length_scale"));
  EXPECT_TRUE(result.has_converged);
  // The data excludes alpha < 1, for which the solver's draws far exceed the observation noise.
  EXPECT_GT(result.estimates[1].statistics.lower_quantile, 1);
  EXPECT_GT(result.estimates[2].statistics.sd, 0.3);
}

// With u' = u^2, u(0) > 1 blows up before the single observation, which is uninformative.
TEST(Infer, RejectsAndCountsProposalsWithFailedSolve) {
  const FitProblem fit(
      "initial.u = 'uniform(0, 2)'\nequations.u = 'u^2'\ntime.span = [0, 1]\nlikelihood.y = "
      "'normal(0*u, 1)'\nsolver.steps = 2000",
      "t,y\n1,0\n");
  const InferResult result = infer(fit.problem, make_cpu_options());
  EXPECT_GT(result.failed_count, result.proposal_count / 50);
  EXPECT_LT(std::ranges::max(result.values), 1);
  EXPECT_NEAR(result.estimates[0].statistics.mean, 0.5, 0.03);
}

TEST(Infer, GradientSamplerSupportsUncertainLag) {
  FitProblem fit(
      "parameters.tau = 'lognormal(-0.5, 0.3)'\ninitial.u = 1\nequations.u = '-u(t - "
      "tau)'\ntime.span = [0, 3]\nlikelihood.y = 'normal(u(t - 0.25), 0.02)'",
      "t,y\n1.25,0.08\n2.25,-0.13\n");
  const ParameterEstimate metropolis_estimate = infer(fit.problem, make_cpu_options()).estimates[0];
  fit.problem.infer.sampler = SamplerKind::langevin;
  const InferResult langevin_result = infer(fit.problem, make_cpu_options());
  expect_posterior(langevin_result,
                   {{metropolis_estimate.statistics.mean, metropolis_estimate.statistics.sd}},
                   0.06);
  EXPECT_EQ(langevin_result.settings.thinning_interval, 1);
}

TEST(Infer, IsBitwiseReproducibleAcrossThreadCounts) {
  EXPECT_TRUE(is_bitwise_equal(
      infer(load_example("lynx_hare"), {.device = "cpu", .thread_count = 1}).values,
      infer(load_example("lynx_hare"), make_cpu_options()).values));
}

TEST(Infer, RejectsInvalidInputWithSourceLocation) {
  const std::string model_toml =
      "parameters.k = 'uniform(0, 1)'\ninitial.u = 1\nequations.u = '-k*u'\ntime.span = [0, 2]\n";
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {"likelihood.y = 'normal(u, 1)'", "t,y\n1,1\n2.5,1\n",
       "d.csv:3:1: the time 2.5 is outside time.span [0, 2]"},
      {"likelihood.y = 'lognormal(log(u), 1)'", "t,y\n2,1\n1,0\n",
       "d.csv:3:1: 0 in the column 'y' is impossible under its likelihood"},
      {"likelihood.y = 'poisson(u)'", "t,y\n1,1.5\n",
       "d.csv:2:1: 1.5 in the column 'y' is impossible"},
      {"likelihood.y = 'truncated(normal(u, 1), 0, 3)'", "t,y\n1,4\n", "outside its truncation"},
      {"likelihood.y = 'normal(u, s)'", "t,y,s\n1,1,1\n2,1,\n",
       "d.csv:3:1: 's' has no value in this row"},
      {"likelihood.y = 'normal(u, s)'", "t,y,s\n1,1,0\n", "d.csv:2:1: the sd must be positive"},
      {"likelihood.y = 'normal(u, sigma)'", "t,y\n1,1\n", "p.toml:6:27: unknown name 'sigma'"},
      {"likelihood.z = 'normal(u, 1)'", "t,y\n1,1\n", "there is no column 'z'"},
      {"likelihood.y = 'norml(u, 1)'", "t,y\n1,1\n", "did you mean 'normal'"},
      {"likelihood.y = 'normal(u, 1)'", "t,y\n1,NA\n", "has no values"},
      {"", "t,y\n1,1\n", "[data] and [likelihood] are both required"},
      {"likelihood.y = 'poisson(u)'\ndiscrepancy.y = {sd = 1, length = 1}", "t,y\n1,1\n",
       "requires a normal or lognormal"},
      {"likelihood.y = 'normal(u, 1)'\nboundary.'u(3)' = 1", "t,y\n1,1\n",
       "p.toml:7:10: the time 3 is outside"},
      {"likelihood.y = 'normal(u, 1)'\ninfer.alpha = 'uniform(1, 2)'", "t,y\n1,1\n",
       "require method ="},
      {"likelihood.y = 'normal(u, 1)'\ninfer.chain = 1", "t,y\n1,1\n", "did you mean 'chains'"}};
  for (const auto& [extra_toml, table, message] : cases)
    EXPECT_THAT(capture_input_error([&, text = model_toml + extra_toml, table_text = table] {
                  infer(FitProblem(text, table_text).problem, make_cpu_options());
                }),
                HasSubstr(message));
}

}  // namespace
}  // namespace plume::test
