#include "analysis/step_inspector.hpp"

#include <algorithm>
#include <numbers>

namespace plume {
namespace {

bool has_state_phase(const Model& model) {
  return std::ranges::any_of(
      model.graph.find_reachable_nodes(model.system.derivatives), [&](NodeId id) {
        const Node& node = model.graph[id];
        return (node.dependencies & state_dependency) != 0 &&
               (node.op == Op::sin || node.op == Op::cos || node.op == Op::tan);
      });
}

std::vector<NodeId> get_bound_roots(const StepBounds& bounds) {
  std::vector<NodeId> roots = bounds.unresolved;
  roots.push_back(bounds.sharpness);
  return roots;
}

}  // namespace

StepInspector::StepInspector(const Model& model, std::span<const Lanes> inputs)
    : model_(model),
      inputs_(inputs),
      needs_defect_(has_state_phase(model)),
      bounds_interpreter_(model.graph, get_bound_roots(model.system.step_bounds)),
      derivative_interpreter_(
          model.graph,
          std::span(model.system.derivatives).first(needs_defect_ ? model.get_state_count() : 0)),
      samples_(needs_defect_ || has_bounds() ? 4L * model.get_extended_state_count() : 0),
      defects_(derivative_interpreter_.get_root_count()) {}

void StepInspector::evaluate_bounds(double start, double end, const PathSampler& sample_path) {
  const std::size_t value_count = model_.get_extended_state_count();
  for (int j = 0; j < 4; ++j)
    sample_path((j - 3) / 3.0, std::span(samples_).subspan(j * value_count, value_count));
  bounds_interpreter_.evaluate_roots(end, samples_, inputs_, start);
  step_length_ = std::abs(end - start);
}

LanesNumber StepInspector::get_unresolved_variation(std::size_t state_index) const {
  return replace_nan_with_inf(bounds_interpreter_[state_index] * LanesNumber(step_length_));
}

const std::vector<Lanes>& StepInspector::measure_defects(double start, double end,
                                                         const PathSampler& sample_path,
                                                         const SlopeSampler& sample_slope) {
  // The offset is irrational, so a period that divides the step cannot alias with it.
  constexpr double offset = std::numbers::phi - 2;
  sample_path(offset, samples_);
  derivative_interpreter_.evaluate_roots(end + offset * (end - start), samples_, inputs_);
  for (std::size_t k = 0; k < defects_.size(); ++k)
    defects_[k] =
        abs_lanes(derivative_interpreter_[k] * LanesNumber(end - start) - sample_slope(offset, k));
  return defects_;
}

}  // namespace plume
