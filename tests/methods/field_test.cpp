// Tests of partial differential equations against closed forms and an independent solver.
#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <unsupported/Eigen/FFT>

#include "plume/infer.hpp"
#include "plume/pce.hpp"
#include "support/fit_problem.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

std::string format_periodic_axis(int point_count, const std::string& span = "[0, '2*pi']",
                                 const char* name = "x") {
  return fmt::format("space.{} = {{span = {}, points = {}, boundary = 'periodic'}}\n", name, span,
                     point_count);
}
std::string format_dirichlet_axis(int point_count, const std::string& span = "[0, 1]") {
  return fmt::format("space.x = {{span = {}, points = {}, boundary = 'dirichlet'}}\n", span,
                     point_count);
}

void expect_matches_reference(const std::string& text, double max_rmse,
                              RunOptions options = make_cpu_options()) {
  options.should_score = true;
  const Result result =
      solve(override_settings(parse_problem(text), {"realisations=128"}), options);
  EXPECT_EQ(result.failed_count, 0);
  EXPECT_FALSE(result.is_grid_too_coarse);
  ASSERT_FALSE(result.scores.empty());
  for (const Score& score : result.scores) {
    EXPECT_LT(score.rmse, max_rmse) << score.variable << '\n' << text;
    EXPECT_GE(score.coverage, 0.95) << score.variable << '\n' << text;
  }
}

Problem load_example_with_mesh(const std::string& name, int point_count, int step_count) {
  Problem problem = override_settings(load_example(name), {fmt::format("steps={}", step_count)});
  problem.set("N", std::to_string(point_count));
  return problem;
}

constexpr std::pair<int, int> heat_meshes[] = {{8, 24}, {15, 49}, {29, 99}};

TEST(Heat, IntervalCoversSolutionAndNarrowsUnderRefinement) {
  double previous_sd = 0.04;
  for (const auto& [point_count, step_count] : heat_meshes) {
    const Result result = solve(load_example_with_mesh("heat", point_count, step_count),
                                {.device = "cpu", .should_score = true});
    EXPECT_GE(result.scores.at(0).coverage, 0.95);
    const double sd = result.at(10, point_count / 2).sd;
    EXPECT_LT(sd, previous_sd / 3);
    previous_sd = sd;
  }
}

TEST(Heat, PosteriorCoversConductivityAndNarrowsUnderRefinement) {
  double previous_sd = 0.1;
  for (const auto& [point_count, step_count] : heat_meshes) {
    const InferResult result =
        infer(load_example_with_mesh("heat_fit", point_count, step_count), make_cpu_options());
    const Statistics& kappa = result.estimates.at(0).statistics;
    EXPECT_TRUE(result.has_converged);
    EXPECT_LT(kappa.lower_quantile, 1);
    EXPECT_GT(kappa.upper_quantile, 1);
    EXPECT_LT(kappa.sd, previous_sd);
    previous_sd = kappa.sd;
  }
  const InferResult result_without_error_bars =
      infer(override_settings(load_example_with_mesh("heat_fit", 8, 24), {"error_bars=false"}),
            make_cpu_options());
  EXPECT_GT(std::abs(result_without_error_bars.estimates[0].statistics.mean - 1),
            4 * result_without_error_bars.estimates[0].statistics.sd);
}

TEST(Heat, ExpansionMeanMatchesClosedForm) {
  Problem problem = load_example_with_mesh("heat", 65, 24);
  problem.set("kappa", "uniform(0.5, 1.5)");
  const double rate = M_PI * M_PI / 4;
  EXPECT_NEAR(get_final_statistics(pce(problem, make_cpu_options()).run, 32).mean,
              (std::exp(-rate / 2) - std::exp(-1.5 * rate)) / rate, 1e-4);
}

// Returns the Kuramoto-Sivashinsky solution at t = 30 on 512 points, by the fourth-order ETDRK4
// method of Cox and Matthews (2002).
std::vector<double> compute_etdrk4_reference() {
  using Spectrum = Eigen::ArrayXcd;
  constexpr int point_count = 512;
  constexpr double step_size = 0.05;
  Eigen::FFT<double> fft;
  fft.SetFlag(Eigen::FFT<double>::HalfSpectrum);
  const Eigen::ArrayXd k = Eigen::ArrayXd::LinSpaced(point_count / 2 + 1, 0, point_count / 32.0);
  const Eigen::ArrayXd x =
      Eigen::ArrayXd::LinSpaced(point_count, 0, 2 * M_PI * (point_count - 1) / point_count);
  const auto transform_to_modes = [&](const Eigen::VectorXd& u) {
    return Spectrum(Eigen::VectorXcd(fft.fwd(u)));
  };
  const auto transform_to_grid = [&](const Eigen::VectorXcd& v) {
    return Eigen::VectorXd(fft.inv(v));
  };
  const auto evaluate_nonlinear_term = [&](const Spectrum& v) {
    return Spectrum(std::complex(0.0, -0.5) * k *
                    transform_to_modes(transform_to_grid(v).array().square()));
  };
  const Eigen::ArrayXd rate = step_size * (k.square() - k.pow(4));
  Eigen::ArrayXXd weights = Eigen::ArrayXXd::Zero(k.size(), 4);
  for (int j = 0; j < 32; ++j) {
    const Spectrum z = rate + std::polar(1.0, M_PI * (j + 0.5) / 32);
    weights.col(0) += (((z / 2).exp() - 1) / z).real();
    weights.col(1) += ((z.exp() * (4 - 3 * z + z * z) - 4 - z) / z.cube()).real();
    weights.col(2) += ((z.exp() * (z - 2) + 2 + z) / z.cube()).real();
    weights.col(3) += ((z.exp() * (4 - z) - 4 - 3 * z - z * z) / z.cube()).real();
  }
  weights *= step_size / 32;
  const Eigen::ArrayXd half_step_factor = (rate / 2).exp();
  Spectrum v = transform_to_modes(x.cos() * (1 + x.sin()));
  for (int i = 0; i < 600; ++i) {
    const Spectrum nonlinear_term_v = evaluate_nonlinear_term(v);
    const Spectrum a = half_step_factor * v + weights.col(0) * nonlinear_term_v;
    const Spectrum nonlinear_term_a = evaluate_nonlinear_term(a);
    const Spectrum nonlinear_term_b =
        evaluate_nonlinear_term(half_step_factor * v + weights.col(0) * nonlinear_term_a);
    const Spectrum nonlinear_term_c = evaluate_nonlinear_term(
        half_step_factor * a + weights.col(0) * (2 * nonlinear_term_b - nonlinear_term_v));
    v = half_step_factor.square() * v + weights.col(1) * nonlinear_term_v +
        2 * weights.col(2) * (nonlinear_term_a + nonlinear_term_b) +
        weights.col(3) * nonlinear_term_c;
  }
  const Eigen::VectorXd u = transform_to_grid(v);
  return {u.begin(), u.end()};
}

TEST(KuramotoSivashinsky, MatchesEtdrk4BeforeRealisationsDiverge) {
  Recorder recorder;
  const Result result = record_trajectories(load_example("kuramoto_sivashinsky"), recorder);
  const std::vector<double> expected = compute_etdrk4_reference();
  int covered_count = 0;
  double mean_final_sd = 0;
  for (std::size_t i = 0; i < 128; ++i) {
    EXPECT_NEAR(result.at(30, i).mean, expected[4 * i], 0.01);
    covered_count +=
        std::abs(result.at(30, i).mean - expected[4 * i]) <= 2 * result.at(30, i).sd ? 1 : 0;
    mean_final_sd += get_final_statistics(result, i).sd / 128;
  }
  EXPECT_GE(covered_count, 122);
  EXPECT_GT(mean_final_sd, 0.7);
  EXPECT_FALSE(result.is_grid_too_coarse);
  EXPECT_THAT(recorder.values, ::testing::Each(::testing::DoubleNear(0, 4)));
}

TEST(NavierStokes, TaylorGreenVorticesDecay) {
  Problem problem = load_example("navier_stokes");
  problem.set("w", "2*sin(x)*sin(y)");
  problem.set("viscosity", "0.1");
  problem.reference = {{"w", {"2*sin(x)*sin(y)*exp(-0.2*t)", {}}, {}},
                       {"energy", {"exp(-0.4*t)/4", {}}, {}}};
  for (const Score& score : solve(problem, {.device = "cpu", .should_score = true}).scores)
    EXPECT_LT(score.rmse, 1e-13);
}

TEST(NavierStokes, EnergyDissipationMatchesEnstrophy) {
  Recorder recorder;
  const Result result = record_trajectories(load_example("navier_stokes"), recorder);
  EXPECT_NEAR(result.at(0, 4097).mean, 0.49 / 2, 0.07);  // the field's variance is 0.7^2
  for (std::int64_t member = 0; member < 16; ++member) {
    double integral = 0;
    for (std::size_t save_index = 0; save_index < 20; ++save_index)
      integral += 0.1 * (recorder.get_value(member, save_index, 4097) +
                         recorder.get_value(member, save_index + 1, 4097));
    EXPECT_NEAR(recorder.get_value(member, 0, 4096) - recorder.get_value(member, 20, 4096),
                2e-3 * integral, 0.03 * 2e-3 * integral);
  }
}

// From the Cole-Hopf transform of 1.2 + exp(-nu t) cos x.
const std::string burgers_toml =
    "initial.u = '0.2*sin(x)/(1.2 + cos(x))'\nequations.u = '0.1*diff(u, x, 2) - u*diff(u, "
    "x)'\ntime = {span = [0, 3], save = 14}\n"
    "reference.u = '0.2*exp(-t/10)*sin(x)/(1.2 + exp(-t/10)*cos(x))'\n";

TEST(ClosedFormFields, BurgersMatchesClosedFormOnPeriodicAndDirichletAxes) {
  expect_matches_reference(format_periodic_axis(64) + burgers_toml, 1e-5);
  expect_matches_reference(format_periodic_axis(70) + burgers_toml, 1e-5);
  expect_matches_reference(format_periodic_axis(64) + burgers_toml, 1e-5,
                           {.device = "cpu", .precision = Precision::single_precision});
  expect_matches_reference(format_dirichlet_axis(41, "[0, 'pi']") + burgers_toml, 1e-3);
}

// The front of Ablowitz and Zeppetella (1979).
TEST(ClosedFormFields, FisherFrontMatchesClosedFormWithDirichletBoundary) {
  expect_matches_reference(format_dirichlet_axis(201, "[-50, 50]") +
                               R"toml(definitions.front = '1/(1 + exp((x - 5*t/sqrt(6))/sqrt(6)))^2'
    initial.u = 'front'
    boundary.u = [1, 0]
    equations.u = 'diff(u, x, 2) + u*(1 - u)'
    reference.u = 'front'
    time = {span = [0, 5], save = 11})toml",
                           5e-4);
}

TEST(ClosedFormFields, SolitonWaveAndSourceMatchClosedForms) {
  expect_matches_reference(
      format_periodic_axis(256, "[-25, 25]") +
          "initial.u = '0.5/cosh(x/2)^2'\nequations.u = '-6*u*diff(u, x) - diff(u, x, "
          "3)'\nreference.u = '0.5/cosh((x - t)/2)^2'\ntime = {span = [0, 2], save = 7}",
      1e-5);
  expect_matches_reference(
      format_periodic_axis(16) +
          "initial = {u = 'sin(2*x)', v = 0}\nequations = {u = 'v', v = 'diff(u, x, "
          "2)'}\nreference.u = 'sin(2*x)*cos(2*t)'\ntime.span = [0, 5]",
      1e-4);
  expect_matches_reference(
      format_dirichlet_axis(30) +
          "initial.u = 'x'\nequations.u = 'diff(diff(u, x), x) + (1 + "
          "pi^2*t)*sin(pi*x)'\nreference.u = 'x + t*sin(pi*x)'\ntime.span = [0, 1]",
      1e-3);
  expect_matches_reference(
      format_periodic_axis(12) + format_periodic_axis(20, "[0, 1]", "y") +
          "initial.u = 'sin(x + 2*pi*y)'\nequations.u = '-diff(u, y)*if(t < 0.3, 1, 0) + "
          "diff(u, x)'\nreference.u = 'sin(x + t + 2*pi*(y - min(t, 0.3)))'\ntime = {span "
          "= [0, 1], save = 8}",
      1e-4);
}

TEST(Fields, ConvergeAtNominalOrder) {
  for (const int order : {2, 3, 4}) {
    const auto measure_error = [&](int step_count) {
      const Problem problem =
          override_settings(parse_problem(format_periodic_axis(192) + burgers_toml),
                            {fmt::format("steps={}", step_count), fmt::format("order={}", order),
                             "error_bars=false", "realisations=1"});
      return solve(problem, {.device = "cpu", .should_score = true}).scores.at(0).rmse;
    };
    EXPECT_NEAR(std::log2(measure_error(150) / measure_error(300)), order, 0.4);
  }
}

TEST(Fields, ReportsTooCoarseGrid) {
  EXPECT_TRUE(solve(parse_problem(format_periodic_axis(16) + burgers_toml), make_cpu_options())
                  .is_grid_too_coarse);
  EXPECT_TRUE(
      solve(parse_problem(format_dirichlet_axis(6, "[0, 'pi']") + burgers_toml), make_cpu_options())
          .is_grid_too_coarse);
}

TEST(Fields, InterpolatesDataBetweenGridPoints) {
  std::string table = "time,x,y\n";
  for (const double x : {0.1, 1.7, 4.0, 6.2})
    table += fmt::format("1,{},{}\n", x, std::sin(x - 0.7));
  const FitProblem fit(
      format_periodic_axis(32) +
          "parameters.c = 'uniform(0, 1.5)'\ninitial.u = 'sin(x)'\nequations.u = '-c*diff(u, "
          "x)'\ntime.span = [0, 1]\nlikelihood.y = 'normal(u, 1e-5)'\nsolver.steps = 2",
      table);
  EXPECT_NEAR(infer(fit.problem, make_cpu_options()).estimates.at(0).statistics.mean, 0.7, 1e-6);
}

TEST(Fields, OutputFilesIncludeCoordinates) {
  const TemporaryDirectory directory;
  const auto summary_sink = open_output(directory / "s.csv");
  const auto trajectory_sink = open_trajectories(directory / "t.csv");
  solve(override_settings(parse_problem(format_dirichlet_axis(5) +
                                        "initial.u = 'x'\nequations.u = '0'\noutputs.all = "
                                        "'mean(u)'\ntime = {span = [0, 1], save = 1}"),
                          {"realisations=1"}),
        {.device = "cpu", .sinks = {summary_sink.get(), trajectory_sink.get()}});
  EXPECT_THAT(directory.read_text("s.csv"),
              ::testing::MatchesRegex("time,x,variable,mean,.*\n1,0.25,u,0.25,.*\n1,,all,0.5,.*"));
  EXPECT_THAT(directory.read_text("t.csv"),
              ::testing::StartsWith("realisation,time,x,u,all\n0,1,0,0,0.5\n0,1,0.25,0.25,0.5\n"));
}

// The mean of log u is conserved, so u converges to the geometric mean of its initial values.
TEST(Fields, SelectsStableStepsForNonlinearDiffusion) {
  const Result result =
      solve(parse_problem(format_periodic_axis(32) + R"toml(initial.u = '2 + sin(x)'
    equations.u = 'u*diff(u, x, 2)'
    time = {span = [0, 8], save = 1}
    solver.realisations = 16)toml"),
            make_cpu_options());
  EXPECT_EQ(result.failed_count, 0);
  EXPECT_NEAR(get_final_statistics(result).mean, 1 + std::sqrt(3) / 2, 1e-5);
}

// A spatially uniform field satisfies u' = u^2, which blows up at t = 1/u(0).
TEST(Fields, BlowUpFailsOnlyAffectedRealisations) {
  const Result result =
      solve(parse_problem(format_periodic_axis(16) + R"toml(parameters.a = 'uniform(0, 2)'
    initial.u = 'a'
    equations.u = 'diff(u, x, 2) + u^2'
    time.span = [0, 1]
    solver.realisations = 400)toml"),
            make_cpu_options());
  EXPECT_NEAR(static_cast<double>(result.failed_count), 200, 35);
}

TEST(Fields, RejectsUnsupportedProblemsWithReason) {
  const std::tuple<std::string, const char*, const char*> cases[] = {
      {format_periodic_axis(16), "-diff(u, x, 2)", "ill-posed"},
      {format_dirichlet_axis(16), "-diff(u, x, 2)", "ill-posed"},
      {format_periodic_axis(16), "diff(u, x, 4)", "ill-posed"},
      {format_dirichlet_axis(16), "-diff(u, x, 4)", "requires a periodic axis"},
      {format_dirichlet_axis(16), "-diff(u, x)",
       "cannot have dirichlet conditions at both boundaries"},
      {format_dirichlet_axis(16) + "boundary.u = ['sin(t)', 0]\n", "diff(u, x, 2)",
       "constant in time"},
      {format_periodic_axis(16) + "boundary.u = [0, 0]\n", "0", "has no boundaries"},
      {format_periodic_axis(15), "0", "an even number of points"},
      {format_periodic_axis(16), "u(t - 1)", "cannot be delayed"},
      {format_periodic_axis(16), "diff(u, t)", "not an axis"},
      {format_periodic_axis(16), "u*log(x)", "not finite at x = 0"},
      {format_dirichlet_axis(17), "u*log(abs(x*(x - 0.5)))", "not finite at x = 0.5"},
      {format_dirichlet_axis(16) + format_periodic_axis(16, "[0, 1]", "y"), "0",
       "both axes must be periodic"},
      {format_periodic_axis(1024) + format_periodic_axis(1024, "[0, 1]", "y"), "0",
       "more than 65536 points"},
      {format_periodic_axis(16) + "solver.method = 'uniform'\n", "0",
       "does not support the uniform method"},
      {format_periodic_axis(64) + "solver.steps = 20\n", "(2 + sin(u))*diff(u, x, 2)",
       "insufficient for stability"},
      {"parameters.x = 1\n", "diff(u, x)", "requires a [space] table"}};
  for (const auto& [space_toml, equation, message] : cases) {
    const std::string text = fmt::format(
        "{}initial.u = 'sin(x)'\nequations.u = '{}'\ntime.span = [0, 1]", space_toml, equation);
    EXPECT_THAT(capture_input_error([&] { solve(parse_problem(text), make_cpu_options()); }),
                HasSubstr(message))
        << text;
  }
}

}  // namespace
}  // namespace plume::test
