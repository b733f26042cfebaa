// The points at which a problem is solved, and their weights.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pce/germ.hpp"

namespace plume {

struct Design {
  std::size_t input_count = 0;
  std::vector<double> points;  // [node][input], standardised
  std::vector<double> weights;

  [[nodiscard]] std::int64_t get_node_count() const { return std::ssize(weights); }
  [[nodiscard]] std::span<const double> get_points(std::int64_t first_node,
                                                   std::int64_t node_count) const {
    return std::span(points).subspan(first_node * input_count, node_count * input_count);
  }
};

Design build_tensor_design(std::span<const Germ> germs, int point_count);

// Smolyak's combination of Gauss rules, exact for products of two terms of total degree `degree`.
Design build_sparse_design(std::span<const Germ> germs, int degree);
// Returns the node count of the sparse design before duplicate nodes are merged.
double count_sparse_nodes(std::size_t input_count, int degree);

// Returns a Sobol sequence with a random digital shift. If oversamples_tails is set, each input's
// probability has the arcsine distribution, and importance weights correct for it.
Design build_sobol_design(std::span<const Germ> germs, std::int64_t node_count,
                          bool oversamples_tails, std::uint64_t seed);

}  // namespace plume
