// Tests that enclosures bound their expressions and detect features between sample points.
#include "expression/enclosure.hpp"

#include <random>

#include "analysis/breakpoints.hpp"
#include "analysis/mesh.hpp"
#include "model/model.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

Model build_forced_model(const std::string& forcing) {
  return build_model(
      make_scalar_problem(forcing, "0", "[-8, 8]",
                          "[inputs]\nspike = { time = [-1, 0, 0.01, 0.02, 1], values = [1, 0, 5, "
                          "0, -2], outside = 'zero' }"));
}

TEST(Enclosure, ContainsEverySampleOfEveryFunction) {
  std::mt19937_64 generator(1);
  std::uniform_real_distribution<double> uniform_distribution;
  for (const char* formula : {"sin(3*t)",
                              "cos(t^2)",
                              "tan(t)",
                              "exp(-t^2)",
                              "cosh(t) - sinh(t)",
                              "tanh(t)*erfc(t)",
                              "log(1 + t^2)",
                              "sqrt(abs(t))",
                              "asin(t/8) + acos(t/9)",
                              "t^3 - 2*t",
                              "sin(t)^100",
                              "(2 + sin(t))^t",
                              "abs(t)^-0.3",
                              "1/(0.01 + (t - 1)^2)",
                              "hypot(t, t - 1)",
                              "spike(t)",
                              "min(t, t^2) + max(-t, 1)",
                              "floor(t) - round(t/2)",
                              "fmod(t, 1.3)",
                              "remainder(t, 0.7)",
                              "copysign(t - 1, t)",
                              "if(1 < t < 1.1, 5, t)",
                              "not(t > 0)",
                              "lgamma(8.5 + t)"}) {
    Model model = build_forced_model(formula);
    Graph& graph = model.graph;
    const auto get_path = [&](const Node& /*leaf*/) {
      return make_linear_control_points({&graph, graph.make_step_start()},
                                        {&graph, graph.make_time()});
    };
    const Interval range =
        compute_enclosure(
            graph, model.system.derivatives,
            {.get_leaf_path = get_path, .curves = model.system.curves, .needs_ranges = true})
            .ranges.front();
    Interpreter bounds_interpreter(graph, std::array{range.low.id, range.high.id});
    Interpreter value_interpreter(graph, model.system.derivatives);
    for (int interval_index = 0; interval_index < 300; ++interval_index) {
      const double start_time = 16 * uniform_distribution(generator) - 8;
      const double end_time =
          std::min(8.0, start_time + std::pow(10, 3 * uniform_distribution(generator) - 2.5));
      bounds_interpreter.evaluate_roots(end_time, {}, {}, start_time);
      for (int sample_index = 0; sample_index <= 40; ++sample_index) {
        value_interpreter.evaluate_roots(std::lerp(start_time, end_time, sample_index / 40.0), {},
                                         {});
        const double tolerance = 1e-12 * (1 + std::abs(value_interpreter[0][0]));
        ASSERT_GE(value_interpreter[0][0], bounds_interpreter[0][0] - tolerance)
            << formula << " on " << start_time << ", " << end_time;
        ASSERT_LE(value_interpreter[0][0], bounds_interpreter[1][0] + tolerance)
            << formula << " on " << start_time << ", " << end_time;
      }
    }
  }
}

TEST(Enclosure, BoundsInteriorPulseAndIsZeroOnResolvedStep) {
  for (const char* pulse : {"exp(-(t/0.01)^2)", "1/(1 + (t/0.01)^2)", "cos(t)^5000",
                            "(tanh(100*t + 2) - tanh(100*t - 2))/2"}) {
    const Model model = build_forced_model(pulse);
    Interpreter interpreter(model.graph, model.system.step_bounds.unresolved);
    interpreter.evaluate_roots(0.6, {}, {}, -0.4);
    EXPECT_GE(interpreter[0][0], 0.9) << pulse;
    interpreter.evaluate_roots(0.001, {}, {}, -0.001);
    EXPECT_EQ(interpreter[0][0], 0) << pulse;
  }
}

TEST(Enclosure, AddsNoChecksToSmoothKinetics) {
  for (const char* equation : {"u*(1 - u)*t", "-u/(1 + u)", "sin(u)", "sqrt(1 + u^2)"})
    EXPECT_THAT(build_forced_model(equation).system.step_bounds.unresolved, testing::IsEmpty())
        << equation;
}

TEST(Enclosure, FindsBreakpointsAroundAnyNarrowWindow) {
  const Model model = build_forced_model("(t - 1.2345)^2 < 1e-14");
  const std::vector<Breakpoint> breakpoints = find_breakpoints(model, {}, 4).shared;
  ASSERT_EQ(breakpoints.size(), 2);
  EXPECT_NEAR(breakpoints[0].before, 1.2345 - 1e-7, 1e-13);
  EXPECT_NEAR(breakpoints[1].before, 1.2345 + 1e-7, 1e-13);
}

TEST(StaggeredMesh, SharesOnlyEndKnotWithOriginalMesh) {
  Mesh mesh(0);
  for (const auto& [end_time, step_count] : {std::pair(1.0, 4), {2.0, 4}, {3.0, 8}, {3.5, 1}})
    mesh.add_segment(end_time, step_count);
  const Mesh staggered_mesh = mesh.make_staggered(4);
  EXPECT_GE(staggered_mesh.get_step_count(), 4 * mesh.get_step_count());
  EXPECT_EQ(staggered_mesh.get_segments().back().end, 3.5);
  for (const kernel::Segment& segment : staggered_mesh.get_segments()) {
    for (int step_index = 0; step_index < segment.step_count; ++step_index) {
      const double knot = segment.end - step_index * segment.step;
      EXPECT_TRUE(knot == 3.5 || std::abs(std::remainder(knot, 0.125)) > 1e-5) << knot;
    }
  }
}

}  // namespace
}  // namespace plume::test
