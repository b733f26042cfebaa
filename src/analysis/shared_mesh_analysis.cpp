#include "analysis/shared_mesh_analysis.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/host_delay_history.hpp"
#include "core/quantile.hpp"

namespace plume {
namespace {

// An uncertain lag propagates the initial discontinuity to a different time in each member. The
// mesh has short steps at the pilot members' times, and members with intermediate lags need them
// too. Their error checks are less strict than the pilot's, so twice the median step is sufficient.
std::vector<StepLimit> compute_step_limits(const Model& model, std::span<const Lanes> inputs,
                                           const Mesh& mesh) {
  const HostDelayHistory history(model, inputs, /*term_count=*/1);
  std::vector<StepLimit> step_limits;
  const std::vector<kernel::Segment>& segments = mesh.get_segments();
  for (std::size_t delay_index = 0;
       delay_index < model.delays.terms.size() && step_limits.size() < 64; ++delay_index) {
    if (model.graph[model.delays.terms[delay_index].lag].dependencies == 0) continue;
    std::vector<double> times;
    std::vector<double> step_lengths;
    for (const double lag : history.get_lag(delay_index)) {
      if (!(model.start + lag < model.end)) continue;
      times.push_back(model.start + lag);
      step_lengths.push_back(std::ranges::lower_bound(segments.begin(), segments.end() - 1,
                                                      times.back(), {}, &kernel::Segment::end)
                                 ->step);
    }
    if (times.size() < 2) continue;
    const auto [first_time, last_time] = std::ranges::minmax(times);
    const double margin = 0.03 * (last_time - first_time);
    const double step = 2 * compute_quantile(step_lengths, 0.5);
    if (last_time - first_time < 4 * step * static_cast<double>(mesh.get_step_count()))
      step_limits.push_back({first_time - margin, last_time + margin, step});
  }
  return step_limits;
}

// Whether `mesh_result` is consistent with the lanes and onset scales from the previous pass.
bool is_pass_consistent(const MeshResult& mesh_result, const MeshOptions& options) {
  if (mesh_result.valid_lanes.any() && mesh_result.valid_lanes != options.lanes) return false;
  for (std::size_t k = 0; k < mesh_result.onset_scales.size(); ++k) {
    for (int lane = 0; lane < interpreter_lane_count; ++lane) {
      if (mesh_result.valid_lanes[lane] &&
          mesh_result.onset_scales[k][lane] < options.onset_scales[k][lane] / 30)
        return false;
    }
  }
  return true;
}

std::vector<double> compute_scale_floors(const MeshResult& mesh_result, const MeshOptions& options,
                                         bool uses_stationary_prior) {
  std::vector<double> scale_floors = mesh_result.scale_floors;
  for (std::size_t k = 0; k < scale_floors.size(); ++k) {
    double peak = 0;
    double onset_scale = 0;
    for (int lane = 0; lane < interpreter_lane_count; ++lane) {
      if (!options.lanes[lane]) continue;
      peak = std::max(peak, mesh_result.peaks[k][lane]);
      onset_scale = std::max(onset_scale, options.onset_scales[k][lane]);
    }
    // A first-order method's initial errors are as large as a state that has just become nonzero.
    scale_floors[k] =
        std::max(scale_floors[k], uses_stationary_prior ? 1e3 * onset_scale : onset_scale);
    // A state that stayed at 0 in the pilot may become nonzero in another member, and its initial
    // relative error is large on any mesh.
    if (peak == 0) scale_floors[k] = HUGE_VAL;
  }
  return scale_floors;
}

}  // namespace

ProblemAnalysis analyse_shared_mesh(const Model& model, const ResolvedSettings& settings,
                                    InitialAnalysis initial_analysis) {
  ProblemAnalysis analysis = std::move(initial_analysis.analysis);
  MeshOptions& options = initial_analysis.mesh_options;
  MeshResult& mesh_result = initial_analysis.first_pass.value();
  const bool uses_stationary_prior = get_traits(settings.method).has_stationary_prior;
  const bool uses_generated_mesh = !uses_stationary_prior && settings.step_count == 0;
  if (uses_generated_mesh) options.tolerance = settings.tolerance;
  for (int pass = 0; pass == 0 || (pass < 2 * interpreter_lane_count &&
                                   !is_pass_consistent(mesh_result, options));
       ++pass) {
    // A divergent member would force very small steps, so it is excluded unless all members
    // diverge.
    if (mesh_result.valid_lanes.any()) options.lanes = mesh_result.valid_lanes;
    options.peaks = std::move(mesh_result.peaks);
    options.onset_scales = std::move(mesh_result.onset_scales);
    mesh_result = generate_mesh(model, analysis.inputs, options);
  }

  if (uses_generated_mesh)
    options.step_limits = compute_step_limits(model, analysis.inputs, mesh_result.mesh);
  if (!options.step_limits.empty()) mesh_result = generate_mesh(model, analysis.inputs, options);

  analysis.lanes = options.lanes;
  analysis.reached_time = model.events.stop_index.empty() || mesh_result.valid_lanes.none()
                              ? model.end
                              : mesh_result.reached_time;
  check_output_tables(model, analysis);
  analysis.checks_features = needs_feature_checks(model, mesh_result, uses_generated_mesh);
  analysis.has_unlocated_switches =
      mesh_result.has_switched || (mesh_result.is_bounded_by_features && !uses_generated_mesh);
  analysis.all_lanes_valid = mesh_result.valid_lanes.all();
  analysis.any_lane_valid = mesh_result.valid_lanes.any();
  analysis.has_chattering = mesh_result.has_chattering;
  if (uses_generated_mesh) analysis.noise_levels = mesh_result.noise_levels;
  analysis.peaks = mesh_result.peaks;
  analysis.scale_floors = compute_scale_floors(mesh_result, options, uses_stationary_prior);
  analysis.mesh = std::move(mesh_result.mesh);
  analysis.rates = std::move(mesh_result.rates);
  if (analysis.reached_time != model.end) analysis.rates.push_back({analysis.reached_time, {}});
  if (mesh_result.valid_lanes.none()) {
    // The rate is unbounded near a blow-up and does not apply to earlier steps, so only the samples
    // in the first half of `duration` are kept.
    const double duration = std::abs(analysis.rates.back().time - model.start);
    std::erase_if(analysis.rates, [&](const MeshResult::RateSample& record) {
      return std::abs(record.time - model.start) > duration / 2;
    });
    analysis.rates.push_back(
        {model.start + std::copysign(duration / 2, model.end - model.start), {}});
  }
  return analysis;
}

}  // namespace plume
