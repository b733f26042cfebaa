// Tests of the stiff method against published values, closed forms and a Radau reference solve.
#include <fmt/format.h>

#include <cmath>

#include "model/sampler.hpp"
#include "plume/infer.hpp"
#include "plume/pce.hpp"
#include "reference/reference_solve.hpp"
#include "support/fit_problem.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

const char* const hires_toml = R"toml(time.span = [0, 321.8122]
  initial = {y1 = 1, y2 = 0, y3 = 0, y4 = 0, y5 = 0, y6 = 0, y7 = 0, y8 = 0.0057}
  [equations]
  y1 = '-1.71*y1 + 0.43*y2 + 8.32*y3 + 0.0007'
  y2 = '1.71*y1 - 8.75*y2'
  y3 = '-10.03*y3 + 0.43*y4 + 0.035*y5'
  y4 = '8.32*y2 + 1.71*y3 - 1.12*y4'
  y5 = '-1.745*y5 + 0.43*y6 + 0.43*y7'
  y6 = '-280*y6*y8 + 0.69*y4 + 1.71*y5 - 0.43*y6 + 0.69*y7'
  y7 = '280*y6*y8 - 1.81*y7'
  y8 = '-280*y6*y8 + 1.81*y7')toml";

Problem make_van_der_pol_problem(const std::string& mu, double end_time) {
  return parse_problem(
      fmt::format("parameters.mu = '{}'\ninitial = {{x = 2, v = 0}}\nequations = {{x = 'v', v = "
                  "'mu*(1 - x^2)*v - x'}}\ntime.span = [0, {}]",
                  mu, end_time));
}

std::vector<double> compute_reference_values(const Problem& problem) {
  const Model model = build_model(problem);
  return solve_reference(model, Sampler(model).compute_medians());
}

TEST(Stiff, AutoDetectsStiffnessOverWideRateRange) {
  const Problem problem = parse_problem(R"toml(initial = {a = 1, b = 0, c = 0}
    parameters = {k1 = 'uniform(0.02, 0.08)', k2 = 'uniform(1.5e7, 6e7)', k3 = 'uniform(5e3, 2e4)'}
    equations = {a = 'k3*b*c - k1*a', b = 'k1*a - k2*b^2 - k3*b*c', c = 'k2*b^2'}
    outputs.total = 'a + b + c'
    time = {span = [0, 1e5], save = 1})toml");
  const Result result = solve(problem, make_cpu_options());
  EXPECT_EQ(result.settings.method, Method::stiff);
  EXPECT_EQ(result.failed_count, 0);
  EXPECT_NEAR(get_final_statistics(result, 3).mean, 1, 1e-7);
}

// From the Test Set for IVP Solvers (Mazzia and Magherini).
TEST(Stiff, HiresAndRobertsonMatchPublishedValuesByDefault) {
  const std::pair<Problem, std::vector<double>> cases[] = {
      {parse_problem(hires_toml),
       {7.371312573325668e-4, 1.442485726316185e-4, 5.888729740967575e-5, 1.175651343283149e-3,
        2.386356198831331e-3, 6.238968252742796e-3, 2.849998395185769e-3, 2.850001604814231e-3}},
      {load_example("robertson"),
       {2.083340149701255e-8, 8.333360770334713e-14, 0.999999979166505}}};
  for (const auto& [problem, published_values] : cases) {
    const Result result = solve(problem, make_cpu_options());
    const std::vector<double> reference_values = compute_reference_values(problem);
    EXPECT_EQ(result.settings.method, Method::stiff);
    EXPECT_EQ(result.failed_count, 0);
    for (std::size_t k = 0; k < published_values.size(); ++k) {
      EXPECT_NEAR(get_final_statistics(result, k).mean, published_values[k],
                  1e-4 * published_values[k]);
      EXPECT_NEAR(reference_values[reference_values.size() - published_values.size() + k],
                  published_values[k], 1e-9 * published_values[k]);
    }
    for (const Statistics& statistics : result.summary) EXPECT_GE(statistics.lower_quantile, 0);
  }
}

TEST(Stiff, IntervalCoversReferenceWithBoundedWidth) {
  const std::pair<const char*, Problem> cases[] = {
      {"HIRES", parse_problem(hires_toml)},
      {"Robertson", load_example("robertson")},
      {"van der Pol", make_van_der_pol_problem("1000", 3000)},
      {"Oregonator",
       parse_problem(
           "initial = {a = 1, b = 2, c = 3}\nequations = {a = '77.27*(b + a*(1 - 8.375e-6*a - "
           "b))', b = '(c - (1 + a)*b)/77.27', c = '0.161*(a - c)'}\ntime.span = [0, 360]")},
      {"enzyme",
       parse_problem(
           "initial = {s = 1, c = 0, p = 0}\nequations = {s = '-1e6*s*(0.01 - c) + 1e5*c', c = "
           "'1e6*s*(0.01 - c) - (1e5 + 1)*c', p = 'c'}\ntime = {span = [0, 200], save = 21}")},
      {"Prothero-Robinson", make_scalar_problem("-1e5*(u - sin(t)) + cos(t)", "1", "[0, 20]")}};
  for (const auto& [name, problem] : cases) {
    const Result result = solve(problem, make_cpu_options());
    const std::vector<double> expected = compute_reference_values(problem);
    std::vector<double> sd_ratios;
    for (std::size_t cell = result.shape.variables.size(); cell < expected.size(); ++cell) {
      // The reference has a relative error of about 1e-13.
      const double error = std::max(
          std::abs(result.summary[cell].mean - expected[cell]) - 1e-13 * std::abs(expected[cell]),
          0.0);
      sd_ratios.push_back(error == 0 ? HUGE_VAL : result.summary[cell].sd / error);
    }
    std::ranges::sort(sd_ratios);
    const double coverage = static_cast<double>(std::ranges::count_if(
                                sd_ratios, [](double ratio) { return ratio >= 0.5; })) /
                            static_cast<double>(sd_ratios.size());
    fmt::print("{}: {} steps, {:.1f}% inside, median sd/|error| {:.1f}\n", name, result.step_count,
               100 * coverage, sd_ratios[sd_ratios.size() / 2]);
    EXPECT_EQ(result.settings.method, Method::stiff) << name;
    EXPECT_GE(coverage, 0.9) << name;
    EXPECT_LT(sd_ratios[sd_ratios.size() / 2], name == std::string("van der Pol") ? 15 : 10)
        << name;
  }
}

TEST(Stiff, RealisationsAreAccurateAcrossStiffnessRange) {
  Recorder recorder;
  Problem problem = override_settings(make_van_der_pol_problem("loguniform(0.1, 1000)", 100),
                                      {"realisations=60"});
  problem.save_count = 11;
  EXPECT_EQ(record_trajectories(problem, recorder).settings.method, Method::stiff);
  for (std::int64_t member = 0; member < 60; ++member) {
    problem.set("mu", fmt::format("{}", recorder.inputs[member]));
    const std::vector<double> expected = compute_reference_values(problem);
    for (std::size_t save_index = 0; save_index < 11; ++save_index)
      EXPECT_NEAR(recorder.get_value(member, save_index, 0), expected[2 * save_index], 2e-3)
          << recorder.inputs[member];
  }
}

TEST(Stiff, IsNotSelectedWhenExplicitMethodIsCheaper) {
  Problem lorenz_problem = override_settings(load_example("lorenz"),
                                             {"method=auto", "tolerance=1e-6", "realisations=8"});
  lorenz_problem.end.text = "300";
  for (const Problem& problem : {lorenz_problem, make_van_der_pol_problem("3", 500),
                                 load_example("dosing"), load_example("sir")})
    EXPECT_NE(solve(problem, make_cpu_options()).settings.method, Method::stiff);
}

TEST(Stiff, ConvergesAtFourthOrder) {
  const auto measure_error = [](int step_count) {
    return std::abs(
        get_final_statistics(
            solve(override_settings(
                      make_scalar_problem("u*cos(t)", "1", "[0, 2]", "save = 2"),
                      {"method=stiff", fmt::format("steps={}", step_count), "error_bars=false"}),
                  make_cpu_options()))
            .mean -
        std::exp(std::sin(2)));
  };
  EXPECT_NEAR(std::log2(measure_error(40) / measure_error(160)) / 2, 4, 0.3);
}

TEST(Stiff, RealisationIsIndependentOfBatchAndConservesMass) {
  Problem problem = load_example("robertson");
  problem.set("k1", "loguniform(0.001, 1)");
  Recorder full_ensemble;
  Recorder small_ensemble;
  record_trajectories(problem, full_ensemble);
  record_trajectories(override_settings(problem, {"realisations=21"}), small_ensemble,
                      {.device = "cpu", .chunk_size = 3});
  EXPECT_TRUE(is_bitwise_equal(full_ensemble.values, small_ensemble.values));
  EXPECT_NEAR(full_ensemble.get_value(5, 40, 0) + full_ensemble.get_value(5, 40, 1) +
                  full_ensemble.get_value(5, 40, 2),
              1, 1e-13);
}

TEST(Stiff, HandlesInputsUncertainDiscontinuitiesAndLargeSystems) {
  const Result forced_result =
      solve(make_scalar_problem("1e7*(f(t) - u)", "0", "[0, 3]",
                                "save = 4\n[inputs]\nf = {time = [0, 1.5, 3], values = [2, 5, 2]}"),
            make_cpu_options());
  EXPECT_NEAR(forced_result.at(1, 0).mean, 4 - 2e-7, 1e-9);
  EXPECT_NEAR(forced_result.at(2, 0).mean, 4 + 2e-7, 1e-9);
  const Result pulse_result = solve(
      override_settings(make_scalar_problem("if(t > s and t < s + 0.05, 20, 0)", "1", "[0, 2]",
                                            "[parameters]\ns = 'uniform(0.5, 1.5)'"),
                        {"method=stiff"}),
      make_cpu_options());
  EXPECT_NEAR(get_final_statistics(pulse_result).lower_quantile, 2, 1e-4);
  EXPECT_NEAR(get_final_statistics(pulse_result).upper_quantile, 2, 1e-4);
  const Result diffusion_result = solve(parse_problem(R"toml(indices.i = [1, 30]
    initial.'u[i]' = 'sin(pi*i/31)'
    equations.'u[i]' = '1e5*(if(i > 1, u[i-1], 0) - 2*u[i] + if(i < 30, u[i+1], 0))'
    solver = {method = 'stiff', realisations = 16}
    time = {span = [0, 1e-3], save = 2})toml"),
                                        make_cpu_options());
  EXPECT_NEAR(get_final_statistics(diffusion_result, 9).mean,
              std::sin(M_PI * 10 / 31) * std::exp(-200 * (1 - std::cos(M_PI / 31))), 1e-6);
}

TEST(Stiff, IsolatesBlowUpAndRejectsDelays) {
  const Result result = solve(
      override_settings(make_scalar_problem("u^2", "uniform(0, 2)", "[0, 1]"), {"method=stiff"}),
      make_cpu_options());
  EXPECT_NEAR(static_cast<double>(result.failed_count), 500, 60);
  EXPECT_THAT(
      capture_input_error([] {
        solve(override_settings(make_scalar_problem("-u(t - 1)", "1", "[0, 1]"), {"method=stiff"}));
      }),
      HasSubstr("does not support delays"));
}

// b relaxes to a at the rate 1e8, and a = exp(-k t).
TEST(Stiff, SupportsPceAndInference) {
  const FitProblem fit(
      "parameters.k = 'uniform(0.5, 1.5)'\ninitial = {a = 1, b = 0}\nequations = {a = '-k*a', b = "
      "'1e8*(a - b)'}\ntime = {span = [0, 2], save = 3}\nlikelihood.y = 'normal(b, 0.001)'",
      "t,y\n1,0.367879\n");
  EXPECT_NEAR(pce(fit.problem, make_cpu_options()).run.at(1, 1).mean,
              std::exp(-0.5) - std::exp(-1.5), 1e-6);
  const InferResult result = infer(fit.problem, make_cpu_options());
  EXPECT_EQ(result.run.settings.method, Method::stiff);
  EXPECT_NEAR(result.estimates[0].statistics.mean, 1, 2e-4);
  EXPECT_NEAR(result.estimates[0].statistics.sd, 0.001 * M_E, 2e-4);
}

}  // namespace
}  // namespace plume::test
