#include "pce/basis.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace plume {
namespace {

struct TermEnumerator {
  double norm_exponent;
  std::size_t max_entry_count;
  std::vector<std::int32_t> current_orders, orders;

  // Appends current_orders and every term that extends it in the inputs from first_input on.
  // Returns false if orders.size() exceeds max_entry_count.
  bool add_terms(std::size_t first_input, double norm_budget) {
    orders.insert(orders.end(), current_orders.begin(), current_orders.end());
    if (orders.size() > max_entry_count) return false;
    for (std::size_t input = first_input; input < current_orders.size(); ++input) {
      for (std::int32_t order = 1; std::pow(order, norm_exponent) <= norm_budget; ++order) {
        current_orders[input] = order;
        if (!add_terms(input + 1, norm_budget - std::pow(order, norm_exponent))) return false;
      }
      current_orders[input] = 0;
    }
    return true;
  }
};

}  // namespace

double compute_frequency(int order) { return std::numbers::pi * order / 4; }

void evaluate_univariate_basis(SurrogateKind kind, const SurrogateInput& input, double z,
                               std::span<double> values) {
  values[0] = 1;
  const double box_coordinate = 1 + 2 * (z - input.min_z) / (input.max_z - input.min_z);
  for (std::size_t k = 1; k < values.size(); ++k) {
    values[k] = kind == SurrogateKind::gaussian_process
                    ? std::sin(compute_frequency(static_cast<int>(k)) * box_coordinate)
                    : ((z - input.alpha[k - 1]) * values[k - 1] -
                       (k > 1 ? input.beta[k - 1] * values[k - 2] : 0)) /
                          input.beta[k];
  }
}

std::optional<std::vector<std::int32_t>> enumerate_orders(SurrogateKind kind,
                                                          std::size_t input_count, int degree,
                                                          double norm_exponent,
                                                          std::size_t max_term_count) {
  TermEnumerator enumerator{
      norm_exponent, max_term_count * input_count, std::vector<std::int32_t>(input_count), {}};
  if (!enumerator.add_terms(0, std::pow(degree, norm_exponent) + 1e-9)) return std::nullopt;
  if (kind == SurrogateKind::gaussian_process) {
    for (std::int32_t& order : enumerator.orders) ++order;
    enumerator.orders.insert(enumerator.orders.begin(), input_count, 0);
  }
  return enumerator.orders;
}

Basis::Basis(const Surrogate& surrogate)
    : surrogate_(surrogate), function_count_(std::ranges::max(surrogate.orders) + 1) {
  const std::size_t input_count = surrogate.inputs.size();
  for (std::size_t entry = 0; entry < surrogate.orders.size(); ++entry) {
    if (surrogate.orders[entry] > 0)
      factor_indices_.push_back(entry % input_count * function_count_ + surrogate.orders[entry]);
    if (entry % input_count == input_count - 1) factor_ends_.push_back(factor_indices_.size());
  }
}

void Basis::evaluate_terms(std::span<const double> points, const double* weights, double* output,
                           std::int64_t point_stride, std::int64_t term_stride) const {
  const std::size_t input_count = surrogate_.inputs.size();
  constexpr std::size_t lane_count = 8;
  const std::size_t point_count = points.size() / input_count;
  tbb::parallel_for(
      tbb::blocked_range<std::size_t>(0, (point_count + lane_count - 1) / lane_count, 8),
      [&](const auto& groups) {
        std::vector<double> function_values(function_count_);
        std::vector<std::array<double, lane_count>> values(input_count * function_count_);
        for (std::size_t first_point = groups.begin() * lane_count;
             first_point < groups.end() * lane_count; first_point += lane_count) {
          const std::size_t active_lane_count = std::min(lane_count, point_count - first_point);
          std::array<double, lane_count> scales{};
          for (std::size_t lane = 0; lane < active_lane_count; ++lane) {
            scales[lane] = weights == nullptr ? 1 : weights[first_point + lane];
            for (std::size_t input = 0; input < input_count; ++input) {
              evaluate_univariate_basis(surrogate_.kind, surrogate_.inputs[input],
                                        points[(first_point + lane) * input_count + input],
                                        function_values);
              for (std::size_t k = 0; k < function_count_; ++k)
                values[input * function_count_ + k][lane] = function_values[k];
            }
          }
          for (std::size_t term = 0, factor = 0; term < factor_ends_.size(); ++term) {
            std::array<double, lane_count> product = scales;
            for (; factor < factor_ends_[term]; ++factor) {
#pragma GCC unroll 8
              for (std::size_t lane = 0; lane < lane_count; ++lane)
                product[lane] *= values[factor_indices_[factor]][lane];
            }
            for (std::size_t lane = 0; lane < active_lane_count; ++lane)
              output[(first_point + lane) * point_stride + term * term_stride] = product[lane];
          }
        }
      });
}

}  // namespace plume
