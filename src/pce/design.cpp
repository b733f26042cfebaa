#include "pce/design.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <boost/random/sobol.hpp>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <random>

namespace plume {
namespace {

double compute_binomial(double n, int k) {
  double product = 1;
  for (int i = 1; i <= k; ++i) product = product * (n - k + i) / i;
  return product;
}

// Calls visit_node(point, weight) for each node of the tensor product of `rules`.
template <class Visitor>
void for_each_node(const std::vector<const GaussRule*>& rules, double scale, Visitor visit_node) {
  std::vector<std::size_t> node_indices(rules.size());
  std::vector<double> point(rules.size());
  for (std::size_t carry_index = 0; carry_index < rules.size();) {
    double weight = scale;
    for (std::size_t i = 0; i < rules.size(); ++i) {
      point[i] = rules[i]->nodes[node_indices[i]];
      weight *= rules[i]->weights[node_indices[i]];
    }
    visit_node(point, weight);
    for (carry_index = 0; carry_index < rules.size() &&
                          ++node_indices[carry_index] == rules[carry_index]->nodes.size();
         ++carry_index)
      node_indices[carry_index] = 0;
  }
}

void add_node(Design& design, const std::vector<double>& point, double weight) {
  design.points.insert(design.points.end(), point.begin(), point.end());
  design.weights.push_back(weight);
}

class SmolyakGrid {
 public:
  SmolyakGrid(std::span<const Germ> germs, int degree) {
    for (const Germ& germ : germs) {
      auto& germ_rules = rules_.emplace_back();
      for (int point_count = 1; point_count <= degree + 1; ++point_count)
        germ_rules.push_back(germ.build_gauss_rule(point_count));
    }
    for (const auto& germ_rules : rules_) selected_rules_.push_back(germ_rules.data());
    combine_rules(0, degree);
  }

  std::map<std::vector<double>, double> weights;

 private:
  // remaining_count is the number of additional points to distribute over the inputs from
  // first_input on.
  void combine_rules(std::size_t first_input, int remaining_count) {
    const double factor =
        compute_binomial(static_cast<double>(rules_.size()) - 1, remaining_count) *
        (remaining_count % 2 == 0 ? 1 : -1);
    if (factor != 0)
      for_each_node(selected_rules_, factor, [&](const std::vector<double>& point, double weight) {
        weights[point] += weight;
      });
    for (std::size_t input = first_input; input < rules_.size(); ++input) {
      for (int extra_count = 1; extra_count <= remaining_count; ++extra_count) {
        selected_rules_[input] = &rules_[input][extra_count];
        combine_rules(input + 1, remaining_count - extra_count);
      }
      selected_rules_[input] = rules_[input].data();
    }
  }

  std::vector<std::vector<GaussRule>> rules_;
  std::vector<const GaussRule*> selected_rules_;
};

}  // namespace

Design build_tensor_design(std::span<const Germ> germs, int point_count) {
  std::vector<GaussRule> rules;
  rules.reserve(germs.size());
  std::vector<const GaussRule*> selected_rules;
  for (const Germ& germ : germs)
    selected_rules.push_back(&rules.emplace_back(germ.build_gauss_rule(point_count)));
  Design design{germs.size(), {}, {}};
  for_each_node(selected_rules, 1, [&](const std::vector<double>& point, double weight) {
    add_node(design, point, weight);
  });
  return design;
}

Design build_sparse_design(std::span<const Germ> germs, int degree) {
  Design design{germs.size(), {}, {}};
  for (const SmolyakGrid grid(germs, degree); const auto& [point, weight] : grid.weights)
    add_node(design, point, weight);
  return design;
}

double count_sparse_nodes(std::size_t input_count, int degree) {
  const auto dimension = static_cast<int>(input_count);
  return compute_binomial(2.0 * dimension + degree, degree) -
         (degree >= dimension ? compute_binomial(dimension + degree, degree - dimension) : 0);
}

Design build_sobol_design(std::span<const Germ> germs, std::int64_t node_count,
                          bool oversamples_tails, std::uint64_t seed) {
  const std::size_t input_count = germs.size();
  boost::random::sobol sequence(input_count);
  std::vector<std::uint64_t> shifts(input_count);
  std::ranges::generate(shifts, std::mt19937_64(seed));
  Design design{input_count, std::vector<double>(node_count * input_count),
                std::vector<double>(node_count, 1.0)};
  for (std::size_t i = 0; i < design.points.size(); ++i) {
    // Boost omits the initial zero point, which the sequence needs for equidistribution.
    const std::uint64_t bits = (i < input_count ? 0 : sequence()) ^ shifts[i % input_count];
    design.points[i] = (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
  }
  tbb::parallel_for(std::int64_t{0}, node_count, [&](std::int64_t node) {
    for (std::size_t input = 0; input < input_count; ++input) {
      double& coordinate = design.points[node * input_count + input];
      if (oversamples_tails) {
        design.weights[node] *= std::sin(std::numbers::pi * coordinate) * std::numbers::pi / 2;
        coordinate =
            std::min(std::pow(std::sin(std::numbers::pi / 2 * coordinate), 2), 1 - 0x1p-53);
      }
      coordinate = germs[input].compute_standard_quantile(coordinate);
    }
  });
  const double total_weight = std::accumulate(design.weights.begin(), design.weights.end(), 0.0);
  for (double& weight : design.weights) weight /= total_weight;
  return design;
}

}  // namespace plume
