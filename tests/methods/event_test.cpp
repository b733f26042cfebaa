// Tests of dose events and stop conditions.
#include <fmt/format.h>

#include <cmath>

#include "codegen/program.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

struct MethodCase {
  const char* setting;
  double tolerance;
};

class Events : public ::testing::TestWithParam<MethodCase> {
 protected:
  static Result solve_with_method(const Problem& problem) {
    return solve(override_settings(problem, {GetParam().setting}), make_cpu_options());
  }
  static void expect_interval_covers(const Statistics& actual, double expected) {
    EXPECT_NEAR(actual.mean, expected, GetParam().tolerance * std::abs(expected));
    EXPECT_NEAR(actual.mean, expected, 2 * actual.sd + 1e-12 * std::abs(expected));
  }
};

TEST_P(Events, RepeatedDosesAccumulateAndAppearAtDoseTimes) {
  const Result result = solve_with_method(make_scalar_problem(
      "-u", "0", "[0, 3]", "save = 31\n[events]\ndose = {every = 0.3, add = {u = 2}}"));
  for (std::size_t save_index = 0; save_index <= 30; ++save_index) {
    double expected = 0;
    for (std::size_t dose_index = 0; dose_index <= std::min<std::size_t>(save_index, 29);
         dose_index += 3)
      expected += 2 * std::exp(-0.1 * static_cast<double>(save_index - dose_index));
    expect_interval_covers(result.at(save_index, 0), expected);
  }
}

TEST_P(Events, ResolvesShortPulse) {
  const Problem problem = make_scalar_problem("-u + if(t > 1 and t < 1.05, 20, 0)", "1", "[0, 2]");
  const double expected = std::exp(-2) + 20 * (std::exp(-0.95) - std::exp(-1));
  expect_interval_covers(get_final_statistics(solve_with_method(problem)), expected);
  EXPECT_NEAR(
      get_final_statistics(solve_with_method(override_settings(problem, {"steps=17"}))).mean,
      expected, 0.1);
}

// The first zeros of the Lane-Emden equation, from Boyd (2011).
TEST_P(Events, PolytropesStopAtFirstZero) {
  const std::pair<const char*, double> first_zeros[] = {{"1.5", 3.653753736219126},
                                                        {"2", 4.352874595946125},
                                                        {"3", 6.896848619376960},
                                                        {"4", 14.97154634883810}};
  Problem problem = parse_problem(R"toml(parameters.n = 1
    initial = {u = 1, v = 0}
    equations = {u = 'v', v = '-2*v/t - u^n'}
    events.surface = {stop = 'u < 0'}
    time.span = [1e-6, 20])toml");
  for (const auto& [polytropic_index, first_zero] : first_zeros) {
    problem.set("n", polytropic_index);
    const Result result = solve_with_method(problem);
    EXPECT_EQ(result.stopped_count, 1000);
    EXPECT_EQ(result.failed_count, 0);
    expect_interval_covers(result.stop_summary.at(0), first_zero);
    EXPECT_NEAR(result.stop_summary.at(1).mean, 0, 1e-8);
    if (GetParam().tolerance < 1e-3) {
      EXPECT_NEAR(result.stop_summary.at(0).mean, first_zero, 1e-4);
    }
  }
}

TEST_P(Events, RecordsStopTimeAndConditionPerRealisation) {
  Recorder recorder;
  const Result result = record_trajectories(
      override_settings(
          make_scalar_problem("k*u", "1", "[0, 2]",
                              "save = 21\n[parameters]\nk = 'uniform(-1, 1)'\n[events]\nlow = "
                              "'u < 0.5'\nhigh = 'u > 2'"),
          {GetParam().setting}),
      recorder);
  std::int64_t low_stop_count = 0;
  for (std::int64_t i = 0; i < 1000; ++i) {
    const double rate = recorder.inputs[i];
    const double expected = std::min(std::log(2) / std::abs(rate), 2.0);
    EXPECT_NEAR(recorder.valid_until[i], expected, 20 * GetParam().tolerance);
    const bool is_stopped = recorder.status[i] == Status::stopped;
    EXPECT_EQ(is_stopped, recorder.valid_until[i] < 2);
    low_stop_count += is_stopped && rate < 0 ? 1 : 0;
    for (std::size_t save_index = 0; save_index <= 20; ++save_index) {
      const double time = result.shape.times[save_index];
      if (time > recorder.valid_until[i]) {
        EXPECT_TRUE(std::isnan(recorder.get_value(i, save_index, 0)));
      } else {
        EXPECT_NEAR(recorder.get_value(i, save_index, 0), std::exp(rate * time),
                    20 * GetParam().tolerance);
      }
    }
  }
  EXPECT_EQ(result.failed_count, 0);
  EXPECT_EQ(result.stop_summary.at(0).count, low_stop_count);
  EXPECT_EQ(result.stop_summary.at(1).count, result.stopped_count - low_stop_count);
  EXPECT_EQ(get_final_statistics(result).count, 1000 - result.stopped_count);
}

INSTANTIATE_TEST_SUITE_P(Methods, Events,
                         ::testing::Values(MethodCase{"method=auto", 2e-5},
                                           MethodCase{"method=squared-exponential", 1e-2},
                                           MethodCase{"method=uniform", 1e-2},
                                           MethodCase{"method=stiff", 2e-5}),
                         [](const auto& param_info) { return std::to_string(param_info.index); });

TEST(Doses, ApplyInFileOrderAndMayDependOnStateTimeAndInputs) {
  const Result result =
      solve(make_scalar_problem("0", "1", "[0, 4]", R"toml(save = [0.5, 1, 2, 3, 4]
    [inputs]
    amount = {time = [2, 3], values = [100, 1000], interpolation = 'step'}
    [events]
    triple = {at = [1, 9], set = {u = '3*u'}}
    tick = {every = '1/3', from = 1, until = 1.2, add = {u = 't'}}
    table = {at = 'amount', add = {u = 'amount(t)'}})toml"),
            make_cpu_options());
  const double expected[] = {1, 4, 104, 1104, 1104};
  for (std::size_t save_index = 0; save_index < 5; ++save_index)
    EXPECT_EQ(result.at(save_index, 0).mean, expected[save_index]);
}

// Event i occurs at t = 1 + (7 i mod 400), so `set` and `add` events occur simultaneously.
Problem make_dose_problem(int event_count) {
  std::string events_toml = "save = 2\n[events]\n";
  for (int i = 0; i < event_count; ++i) {
    const std::string assignment_toml = i % 3 == 0
                                            ? fmt::format("set = {{u = 'u*{}'}}", 0.5 + i / 4096.0)
                                            : fmt::format("add = {{u = {}}}", i + 1);
    events_toml += fmt::format("e{} = {{at = {}, {}}}\n", i, 1 + 7 * i % 400, assignment_toml);
  }
  return make_scalar_problem("0", "1", "[0, 401]", events_toml);
}

TEST(Doses, ManyEventsShareGeneratedCode) {
  const Problem problem = make_dose_problem(1000);
  EXPECT_LT(std::ranges::count(generate_program(build_model(problem)).source, ';'), 150);
  double expected = 1;
  for (int time = 1; time <= 400; ++time) {
    for (int i = 0; i < 1000; ++i) {
      if (1 + 7 * i % 400 == time)
        expected = i % 3 == 0 ? expected * (0.5 + i / 4096.0) : expected + i + 1;
    }
  }
  EXPECT_NEAR(get_final_statistics(
                  solve(override_settings(problem, {"realisations=2"}), make_cpu_options()))
                  .mean,
              expected, 1e-12 * expected);
}

TEST(Doses, LoopPreservesOrderOfSimultaneousEvents) {
  std::string events_toml = "[events]\n";
  for (int i = 1; i <= 1000; ++i)
    events_toml += fmt::format("e{0} = {{at = [0, 1], set = {{u = '{0} - u'}}}}\n", i);
  const Problem problem =
      override_settings(make_scalar_problem("0", "3", "[0, 2]", events_toml), {"realisations=2"});
  EXPECT_LT(std::ranges::count(generate_program(build_model(problem)).source, ';'), 500);
  // Each of the 500 pairs of events adds 1, at each of two times.
  EXPECT_EQ(get_final_statistics(solve(problem, make_cpu_options())).mean, 1003);
}

TEST(Doses, SupportsOneEventPerStateForManyStates) {
  std::string text =
      "indices.i = [1, 1001]\ninitial.x = 0\nequations.'x[i]' = '0'\ntime = {span = [0, 2], save = "
      "2}\n";
  for (int i = 1; i <= 1000; ++i)
    text += fmt::format("events.e{0} = {{at = 1, add = {{'x[{0}]' = {0}}}}}\n", i);
  const Result result =
      solve(override_settings(parse_problem(text), {"realisations=2"}), make_cpu_options());
  for (int i = 1; i <= 1000; ++i) ASSERT_EQ(get_final_statistics(result, i - 1).mean, i);
}

TEST(StopConditions, TriggerAtStartAfterDoseAndInReverseTime) {
  const auto compute_stop_time = [](const std::string& span, const std::string& events_toml) {
    return solve(make_scalar_problem("1", "1", span, "[events]\n" + events_toml),
                 make_cpu_options())
        .stop_summary.at(0)
        .mean;
  };
  EXPECT_EQ(compute_stop_time("[2, 5]", "end = 'u > 0'"), 2);
  EXPECT_NEAR(compute_stop_time("[0, 5]", "end = 'u > 10'\ndose = {at = 1.5, add = {u = 20}}"), 1.5,
              1e-13);
  EXPECT_NEAR(compute_stop_time("[0, -5]", "end = 'u < -1.234'"), -2.234, 1e-12);
  EXPECT_TRUE(std::isnan(compute_stop_time("[0, 5]", "end = 'u < 0'")));
}

TEST(StopConditions, StopBeforeBlowUpIsNotFailure) {
  const Result result =
      solve(make_scalar_problem("u^2", "uniform(0.5, 2)", "[0, 3]", "[events]\nend = 'u > 100'"),
            make_cpu_options());
  EXPECT_EQ(result.stopped_count, 1000);
  EXPECT_NEAR(result.stop_summary.at(0).mean, std::log(4) / 1.5 - 0.01, 0.04);
}

TEST(StopConditions, AreIndependentOfOtherRealisations) {
  Recorder full_ensemble;
  Recorder small_ensemble;
  record_trajectories(load_example("dosing"), full_ensemble);
  record_trajectories(override_settings(load_example("dosing"), {"realisations=37"}),
                      small_ensemble, {.device = "cpu", .chunk_size = 5});
  EXPECT_TRUE(is_bitwise_equal(full_ensemble.valid_until, small_ensemble.valid_until));
  EXPECT_EQ(full_ensemble.get_value(36, 120, 1), small_ensemble.get_value(36, 120, 1));
}

TEST(StopConditions, AreWrittenToCsvOutputs) {
  const TemporaryDirectory directory;
  const auto summary_sink = open_output(directory / "s.csv");
  const auto trajectory_sink = open_trajectories(directory / "t.csv");
  solve(override_settings(
            make_scalar_problem("0", "1", "[0, 1]", "save = 2\n[events]\nend = 'u > 0'"),
            {"realisations=2"}),
        {.device = "cpu", .sinks = {summary_sink.get(), trajectory_sink.get()}});
  EXPECT_THAT(directory.read_text("s.csv"),
              ::testing::EndsWith("1,u,,,,,,0\n,end,0,0,0,0,0,2\n,final_u,1,0,1,1,1,2\n"));
  EXPECT_THAT(directory.read_text("t.csv"),
              ::testing::StartsWith("realisation,time,u,stop time\n0,0,1,0\n0,1,,0\n"));
}

TEST(EventErrors, ReportLocationAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"e = 'u'", "test.toml:8:6: the stop condition e must be an inequality"},
      {"e = 'u == 0'", "must be an inequality"},
      {"u = 'u < 0'", "'u' is already declared"},
      {"e = 'u(t - 1) < 0'", "cannot use a delayed state"},
      {"e = {at = -1, add = {u = 1}}",
       "test.toml:8:1: e is scheduled at -1, before time.span starts"},
      {"e = {at = [0.5, 0.5], add = {u = 1}}", "scheduled twice"},
      {"e = {every = 0, add = {u = 1}}", "every must be positive"},
      {"e = {every = 1e-9, add = {u = 1}}", "more than 500000 times"},
      {"e = {evry = 1, add = {u = 1}}", "did you mean 'every'"},
      {"e = {at = 1}", "modifies no state"},
      {"e = {add = {u = 1}}", "either at"},
      {"e = {at = 0.5, add = {w = 1}}", "the dose of w is specified, but there is no equation"},
      {"e = {at = 'k', add = {u = 1}}\n[parameters]\nk = 'uniform(0, 1)'",
       "a constant is required"}};
  for (const auto& [events_toml, message] : cases) {
    const std::string extra_toml = fmt::format("[events]\n{}", events_toml);
    EXPECT_THAT(capture_input_error([&] {
                  solve(make_scalar_problem("-u", "1", "[0, 1]", extra_toml), make_cpu_options());
                }),
                HasSubstr(message));
  }
}

}  // namespace
}  // namespace plume::test
