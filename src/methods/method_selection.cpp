#include "methods/method_selection.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/stiffness_detector.hpp"
#include "methods/registry.hpp"
#include "solver/step_count.hpp"

namespace plume {
namespace {

// With more states, select_from_first_pass() selects only Runge-Kutta, and only if
// needs_member_steps() holds.
constexpr int max_efficient_state_count = 64;

// Whether the equations have a discontinuity or a narrow feature whose time differs between
// members, so that no shared mesh is valid for all of them.
bool needs_member_steps(const Model& model, const MeshResult& mesh_result) {
  const bool has_member_switch_times = std::ranges::any_of(model.system.switches, [&](NodeId id) {
    return model.graph[id].dependencies == (time_dependency | input_dependency);
  });
  const bool has_member_features =
      (mesh_result.has_switched && model.system.step_bounds.has_hidden_member_features) ||
      (mesh_result.is_bounded_by_features && model.system.step_bounds.has_member_features);
  return !mesh_result.has_chattering && !model.inputs.specs.empty() &&
         (has_member_switch_times || has_member_features);
}

// Uses the result of the first pass. A Runge-Kutta step costs about twenty integrated-Wiener steps,
// and each knot needs at least one.
bool is_runge_kutta_cheaper(const Model& model, const ResolvedSettings& settings,
                            const MeshOptions& options, const MeshResult& mesh_result) {
  const bool may_chatter = std::ranges::any_of(model.system.switches, [&](NodeId id) {
    return (model.graph[id].dependencies & state_dependency) != 0;
  });
  const double step_count = static_cast<double>(mesh_result.mesh.get_step_count()) *
                            std::pow(options.tolerance / settings.tolerance, 0.25);
  const double knot_count =
      std::max(static_cast<double>(model.output.times.size()), 1.0 * kernel::min_step_count) +
      4 * static_cast<double>(options.breakpoints.shared.size());
  return !may_chatter && model.events.stop_index.empty() && mesh_result.valid_lanes.all() &&
         !mesh_result.has_deep_decay && step_count > 60 * knot_count;
}

Method select_from_first_pass(const Model& model, const ResolvedSettings& settings,
                              const MeshOptions& options, const MeshResult& mesh_result) {
  if (!settings.allows_adaptive_steps || !supports_model(Method::stiff, model))
    return settings.method;
  const bool has_few_states = model.get_state_count() <= max_efficient_state_count;
  if (needs_member_steps(model, mesh_result)) {
    if (supports_model(Method::runge_kutta, model)) return Method::runge_kutta;
    if (has_few_states) return Method::stiff;
  }
  if (settings.allows_runge_kutta && has_few_states &&
      is_runge_kutta_cheaper(model, settings, options, mesh_result))
    return Method::runge_kutta;
  return settings.method;
}

}  // namespace

ProblemAnalysis analyse_problem(const Model& model, const ResolvedSettings& settings,
                                std::vector<Lanes> inputs, std::int64_t max_step_count) {
  InitialAnalysis initial_analysis =
      analyse_start(model, settings, std::move(inputs), max_step_count);
  if (model.pde || model.start == model.end) return std::move(initial_analysis.analysis);
  const auto complete_analysis = [&](Method method) {
    initial_analysis.analysis.method = method;
    return get_solver_method(method, model).complete_analysis(model, settings, initial_analysis);
  };
  if (get_traits(settings.method).is_implicit) return complete_analysis(settings.method);
  MeshOptions& options = initial_analysis.mesh_options;
  options.allows_stiff_method =
      settings.allows_stiff_method && supports_model(Method::stiff, model);
  try {
    initial_analysis.first_pass = generate_mesh(model, initial_analysis.analysis.inputs, options);
    return complete_analysis(
        select_from_first_pass(model, settings, options, *initial_analysis.first_pass));
  } catch (const StiffnessError&) {
    if (!options.allows_stiff_method) throw;
    return complete_analysis(Method::stiff);
  }
}

Method select_method(const Model& model, const ResolvedSettings& settings,
                     std::vector<Lanes> inputs) {
  if (model.start == model.end) return settings.method;
  InitialAnalysis initial_analysis =
      analyse_start(model, settings, std::move(inputs), /*max_step_count=*/100'000);
  MeshOptions& options = initial_analysis.mesh_options;
  options.allows_stiff_method = true;
  options.min_pulse_width = HUGE_VAL;
  try {
    return select_from_first_pass(model, settings, options,
                                  generate_mesh(model, initial_analysis.analysis.inputs, options));
  } catch (const StiffnessError&) {
    return Method::stiff;
  }
}

void check_step_count(const Model& model, const ResolvedSettings& settings,
                      const ProblemAnalysis& analysis) {
  if (settings.step_count == 0) return;
  if (const double required_step_count = compute_min_pulse_steps(model, analysis);
      static_cast<double>(settings.step_count) < required_step_count) {
    throw_skipped_pulse(settings.step_count, std::llround(std::min(required_step_count, 1e18)));
  }
  get_solver_method(analysis.method, model).check_stability(model, settings, analysis);
}

}  // namespace plume
