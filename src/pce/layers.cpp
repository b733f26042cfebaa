#include "pce/layers.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "core/vectorised.hpp"
#include "pce/basis.hpp"

namespace plume {

DesignLayers::DesignLayers(const Surrogate& surrogate, const Design& design,
                           std::int64_t layer_count)
    : layer_count_(layer_count),
      inner_surrogate_{.kind = surrogate.kind, .inputs = surrogate.inputs} {
  const std::size_t input_count = surrogate.inputs.size();
  std::map<std::vector<std::int32_t>, std::size_t> inner_indices;
  std::vector<std::pair<std::size_t, std::size_t>> term_keys;  // order, inner term
  for (std::size_t term = 0; term < surrogate.get_term_count(); ++term) {
    std::vector<std::int32_t> orders(&surrogate.orders[term * input_count],
                                     &surrogate.orders[term * input_count] + input_count);
    const std::size_t last_order = layer_count == 1 ? 0 : std::exchange(orders.back(), 0);
    const auto [entry, is_new] = inner_indices.try_emplace(orders, inner_indices.size());
    if (is_new)
      inner_surrogate_.orders.insert(inner_surrogate_.orders.end(), orders.begin(), orders.end());
    term_keys.emplace_back(last_order, entry->second);
    order_count_ = std::max(order_count_, last_order + 1);
  }
  for (const auto& [order, term] : term_keys)
    term_indices_.push_back(order * inner_indices.size() + term);
  factors_.resize(layer_count * order_count_);
  for (std::int64_t layer = 0; layer < layer_count; ++layer) {
    evaluate_univariate_basis(
        surrogate.kind, surrogate.inputs.back(),
        design.get_points(layer * design.get_node_count() / layer_count, 1).back(),
        {&factors_[layer * order_count_], order_count_});
  }
}

PLUME_VECTORISED void DesignLayers::combine_sums(const double* sums, std::int64_t layer_stride,
                                                 std::vector<double>& scratch,
                                                 std::span<double> output) const {
  const std::size_t term_count = inner_surrogate_.get_term_count();
  scratch.resize(order_count_ * term_count + 8);
  for (std::size_t order = 0; order < order_count_; ++order) {
    for (std::size_t first_term = 0; first_term < term_count; first_term += 8) {
      double totals[8] = {};
      for (std::int64_t layer = 0; layer < layer_count_; ++layer) {
#pragma GCC unroll 8
        for (std::size_t i = 0; i < 8; ++i)
          totals[i] +=
              factors_[layer * order_count_ + order] * sums[layer * layer_stride + first_term + i];
      }
      std::ranges::copy(totals, &scratch[order * term_count + first_term]);
    }
  }
  for (std::size_t term = 0; term < output.size(); ++term)
    output[term] = scratch[term_indices_[term]];
}

}  // namespace plume
