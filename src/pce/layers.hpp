// Partitions a tensor design into layers, one per node of the last input. That input is constant
// within a layer, so the projection needs only the terms of the other inputs, which are several
// times fewer. Any other design has one layer.
#pragma once

#include <span>
#include <vector>

#include "pce/design.hpp"

namespace plume {

class DesignLayers {
 public:
  DesignLayers(const Surrogate& surrogate, const Design& design, std::int64_t layer_count);

  [[nodiscard]] std::int64_t get_layer_count() const { return layer_count_; }
  // Returns the terms onto which each layer is projected.
  [[nodiscard]] const Surrogate& get_inner_surrogate() const { return inner_surrogate_; }

  // Combines the per-layer `sums`, which are layer_stride apart and padded to a multiple of 8, into
  // one sum per surrogate term in `output`. `scratch` is a reusable buffer owned by the caller.
  void combine_sums(const double* sums, std::int64_t layer_stride, std::vector<double>& scratch,
                    std::span<double> output) const;

 private:
  std::int64_t layer_count_;
  Surrogate inner_surrogate_;
  std::size_t order_count_ = 1;            // of the last input
  std::vector<double> factors_;            // [layer][order]: polynomials of the last input
  std::vector<std::size_t> term_indices_;  // [term]: index into [order][inner term]
};

}  // namespace plume
