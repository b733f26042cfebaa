#include "analysis/problem_analysis.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "analysis/host_delay_history.hpp"
#include "model/diagnosis.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

// The members whose initial values and first derivatives are finite, and whose lags are not
// negative.
LaneSet find_finite_lanes(const Model& model, std::span<const Lanes> inputs,
                          HostDelayHistory& history) {
  LaneSet lanes = LaneSet().set();
  std::vector<Lanes> state;
  for (const auto* roots : {&model.system.initial, &model.system.derivatives}) {
    if (roots == &model.system.derivatives && model.start == model.end) break;
    if (roots == &model.system.derivatives) {
      history.append_step(model.start, /*step=*/1, [&](int k, int /*power*/) { return state[k]; });
      state.resize(model.get_extended_state_count());
      history.interpolate_history(model.start, state);
      for (std::size_t delay_index = 0; delay_index < model.delays.terms.size(); ++delay_index) {
        for (int lane = 0; lane < interpreter_lane_count; ++lane)
          lanes[lane] = lanes[lane] && history.get_lag(delay_index)[lane] >= 0;
      }
    }
    check_table_ranges(model, *roots, model.start, state, inputs, lanes);
    Interpreter interpreter(model.graph, *roots);
    interpreter.evaluate_roots(model.start, state, inputs);
    for (int k = 0; k < model.get_state_count(); ++k) {
      for (int lane = 0; lane < interpreter_lane_count; ++lane)
        lanes[lane] = lanes[lane] && std::isfinite(interpreter[k][lane]);
      if (lanes.none()) {
        throw InputError(
            fmt::format("the {} {} is {} at the start, t = {}; check for a division by 0, or a "
                        "root or logarithm of a negative number",
                        roots == &model.system.initial ? "initial value of" : "equation for",
                        model.output.variables.elements[k],
                        std::isnan(interpreter[k][0]) ? "not a number" : "infinite", model.start));
      }
      state.push_back(interpreter[k]);
    }
  }
  return lanes;
}

// Fields are too large for the interpreter, so their pilot selects the steps with the kernel.
void analyse_fields(const Model& model, ProblemAnalysis& analysis) {
  Interpreter initial_interpreter(model.graph, model.system.initial);
  initial_interpreter.evaluate_roots(model.start, {}, analysis.inputs);
  for (int lane = 0; lane < interpreter_lane_count; ++lane)
    analysis.lanes[lane] = !std::isnan(initial_interpreter[0][lane]) &&
                           (model.get_point_count() < 1000 || analysis.lanes.count() < 8);
  if (analysis.lanes.none())
    throw InputError(
        "the equations are ill-posed for every member of the pilot: the growth rate increases "
        "without bound with the wavenumber");
  analysis.scale_floors.assign(model.get_state_count(), HUGE_VAL);
  analysis.reached_time = model.end;
  analysis.breakpoints = find_breakpoints(model, analysis.inputs, /*order=*/1);
  analysis.checks_features = !model.system.step_bounds.unresolved.empty();
  std::vector<NodeId> time_table_entries;
  for (const NodeId id : model.graph.find_reachable_nodes(model.system.derivatives)) {
    if (model.graph[id].is_partial && (model.graph[id].dependencies & state_dependency) == 0 &&
        model.graph[id].op == Op::entry)
      time_table_entries.push_back(id);
  }
  for (const double time : {model.start, model.end})
    check_table_ranges(model, time_table_entries, time, {}, analysis.inputs, analysis.lanes);
}

std::array<double, interpreter_lane_count> compute_peak_rates(
    const std::vector<MeshResult::RateSample>& rates) {
  std::array<double, interpreter_lane_count> peaks{};
  for (const MeshResult::RateSample& record : rates) {
    for (int lane = 0; lane < interpreter_lane_count; ++lane)
      peaks[lane] = std::max<double>(peaks[lane], record.rate[lane]);
  }
  return peaks;
}

}  // namespace

InitialAnalysis analyse_start(const Model& model, const ResolvedSettings& settings,
                              std::vector<Lanes> inputs, std::int64_t max_step_count) {
  ProblemAnalysis analysis;
  analysis.method = settings.method;
  analysis.inputs = std::move(inputs);
  if (model.pde) {
    analyse_fields(model, analysis);
    return {std::move(analysis)};
  }
  HostDelayHistory history(model, analysis.inputs, /*term_count=*/1);
  analysis.lanes = find_finite_lanes(model, analysis.inputs, history);
  analysis.max_lag = history.get_max_lag();
  analysis.mesh = Mesh(model.start);
  analysis.scale_floors.assign(model.get_state_count(), 0);
  if (model.start == model.end) return {std::move(analysis)};

  const bool uses_stationary_prior = get_traits(settings.method).has_stationary_prior;
  MeshOptions options;
  options.order = uses_stationary_prior ? 3 : settings.order;
  options.lanes = analysis.lanes;
  options.max_step_count = max_step_count;
  options.breakpoints = analysis.breakpoints =
      find_breakpoints(model, analysis.inputs, uses_stationary_prior ? 1 : settings.order);
  if (settings.requires_shared_mesh) options.min_pulse_width = analysis.breakpoints.min_member_gap;
  return {std::move(analysis), std::move(options)};
}

void check_output_tables(const Model& model, const ProblemAnalysis& analysis) {
  std::vector<NodeId> table_outputs;  // outputs that read an input table
  std::ranges::copy_if(model.output.nodes, std::back_inserter(table_outputs),
                       [&](NodeId id) { return model.graph[id].is_partial; });
  if (table_outputs.empty()) return;
  Interpreter interpreter(model.graph, table_outputs);
  const std::vector<Lanes> unit_states(model.get_extended_state_count(), LanesNumber(1.0));
  int check_count = 0;
  for (const double time : model.output.times) {
    if (std::abs(time - model.start) > std::abs(analysis.reached_time - model.start)) break;
    interpreter.evaluate_roots(time, unit_states, analysis.inputs);
    LanesNumber output_sum(0.0);
    for (std::size_t i = 0; i < table_outputs.size(); ++i) output_sum = output_sum + interpreter[i];
    if (std::ranges::any_of(output_sum, [](double value) { return std::isnan(value); }) &&
        (++check_count < 100 || time == model.output.times.back()))
      check_table_ranges(model, table_outputs, time, {}, analysis.inputs, analysis.lanes);
  }
}

bool needs_feature_checks(const Model& model, const MeshResult& mesh_result,
                          bool uses_generated_mesh) {
  const StepBounds& bounds = model.system.step_bounds;
  return !bounds.unresolved.empty() &&
         (bounds.has_hidden_member_features || !mesh_result.valid_lanes.all() ||
          (mesh_result.has_features && (bounds.has_member_features || !uses_generated_mesh)));
}

double ProblemAnalysis::get_max_rate() const { return std::ranges::max(compute_peak_rates(rates)); }

double ProblemAnalysis::get_median_rate() const {
  auto sorted_rates = compute_peak_rates(rates);
  std::ranges::sort(sorted_rates, std::greater());
  return sorted_rates[lanes.count() / 2];
}

// Above `stability_limit`, a parasitic mode grows by about sqrt(stability_ratio) per step. A brief
// excursion is harmless, so the test uses the accumulated growth.
LaneSet ProblemAnalysis::find_unstable_lanes(double step, double stability_limit, double end,
                                             double skipped_step_count) const {
  LaneSet unstable_lanes;
  std::array<double, interpreter_lane_count> log_growth{};  // natural logarithms
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const double step_count =
        std::abs(((i + 1 < rates.size() ? rates[i + 1].time : end) - rates[i].time) / step);
    if (std::abs((rates[i].time - rates.front().time) / step) + step_count < skipped_step_count)
      continue;
    for (int lane = 0; lane < interpreter_lane_count; ++lane) {
      const double stability_ratio =
          std::max(std::abs(step) * rates[i].rate[lane] / stability_limit, 0.1);
      if (stability_ratio < 1 && log_growth[lane] == 0) continue;
      log_growth[lane] =
          std::max(0.0, log_growth[lane] + step_count * std::log(stability_ratio) / 2);
      if (log_growth[lane] > 1.5) unstable_lanes.set(lane);
    }
  }
  return unstable_lanes & lanes;
}

}  // namespace plume
