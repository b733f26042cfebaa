#include "pce/tail_validator.hpp"

#include <algorithm>
#include <cmath>

#include "model/tail_design.hpp"
#include "pce/surrogate_validator.hpp"

namespace plume {
namespace {

// Keeps the points with a probability within 1e-3 of 0 or 1 in some input. Excludes points at which
// a lag is negative, because solving them throws InputError.
Design build_tail_design(const Model& model, const GermSet& germs, std::int64_t cell_count,
                         std::uint64_t seed) {
  std::vector<TailPoint> points = sample_tails(
      germs.random_germs.size(), std::clamp<std::int64_t>((8 << 20) / cell_count, 64, 384), seed);
  std::erase_if(points, [](const TailPoint& point) {
    return std::ranges::all_of(point.probabilities,
                               [](double p) { return std::min(p, 1 - p) > 1e-3; });
  });
  std::ranges::sort(points, {}, &TailPoint::weight);
  std::vector<NodeId> lags;
  for (const Delay& delay : model.delays.terms) lags.push_back(delay.lag);
  Interpreter interpreter(model.graph, lags);
  Design design{germs.random_germs.size(), {}, {}};
  std::vector<double> z(germs.random_germs.size());
  std::vector<Lanes> inputs(germs.germ_indices.size());
  for (const TailPoint& point : points) {
    for (std::size_t i = 0; i < z.size(); ++i)
      z[i] = germs.random_germs[i].compute_standard_quantile(point.probabilities[i]);
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].fill(germs.compute_input_value(i, z));
    interpreter.evaluate_roots(model.start, {}, inputs);
    bool is_valid = true;
    for (std::size_t i = 0; i < lags.size(); ++i) is_valid &= interpreter[i][0] >= 0;
    if (!is_valid) continue;
    design.points.insert(design.points.end(), z.begin(), z.end());
    design.weights.push_back(point.weight);
  }
  return design;
}

}  // namespace

TailValidator::TailValidator(NodeSolver& solver, const Model& model, const GermSet& germs,
                             std::uint64_t seed)
    : device_(solver.get_device()),
      cell_count_(solver.get_cell_count()),
      design_(build_tail_design(model, germs, cell_count_, seed)) {
  const std::int64_t node_count = design_.get_node_count();
  const DeviceArray<double> values(device_, cell_count_ * node_count);
  solver.solve_design(
      design_, /*replicate_count=*/1, solver.get_chunk_size(design_, /*values_per_node=*/1),
      [&](std::int64_t first_node, std::int64_t /*replicate*/, RowView rows) {
        copy_columns(device_, rows, {values.get_device_data(), cell_count_, node_count, node_count},
                     first_node);
      });
  values.copy_to_host();
  values_.assign(values.get_host_data(), values.get_host_data() + values.size());
}

std::vector<double> TailValidator::integrate_squares(const double* deviations,
                                                     std::int64_t node_count) const {
  std::vector<double> norms(cell_count_);
  for (std::int64_t cell = 0; cell < cell_count_; ++cell) {
    const std::span row(deviations + cell * design_.get_node_count(), node_count);
    // Scale by the maximum magnitude, so that the squares neither overflow nor underflow.
    double scale = 0;
    for (const double value : row)
      scale = is_finite(value) ? std::max(scale, std::abs(value)) : scale;
    double sum = 0;
    for (std::int64_t node = 0; node < node_count && scale > 0; ++node)
      sum += is_finite(row[node]) ? design_.weights[node] * std::pow(row[node] / scale, 2) : 0;
    norms[cell] = scale * std::sqrt(sum);
  }
  return norms;
}

std::vector<double> TailValidator::measure_errors(const Surrogate& surrogate) const {
  const DeviceArray<double> errors(device_, values_);
  subtract_surrogate(device_, surrogate, design_, errors);
  errors.copy_to_host();
  return integrate_squares(errors.get_host_data(), design_.get_node_count());
}

std::vector<double> TailValidator::measure_deviations(std::span<const Statistics> summary,
                                                      double max_probability) const {
  std::int64_t node_count = 0;
  for (double total_probability = 0;
       node_count < design_.get_node_count() && total_probability < max_probability; ++node_count)
    total_probability += design_.weights[node_count];
  std::vector<double> deviations = values_;
  for (std::size_t i = 0; i < deviations.size(); ++i)
    deviations[i] -= summary[i / design_.get_node_count()].mean;
  return integrate_squares(deviations.data(), node_count);
}

}  // namespace plume
