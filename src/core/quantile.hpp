// Sample quantiles.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <vector>

namespace plume {

/// How the fractional rank probability * (count - 1) selects among the order statistics.
enum class RankRule : std::uint8_t { ceiling, nearest, linear };

/// @param get_order_statistic Returns the value at a rank, which is an integer below `count`.
template <std::invocable<double> GetOrderStatistic>
double compute_quantile(double count, double probability, RankRule rule,
                        GetOrderStatistic get_order_statistic) {
  const double rank = probability * (count - 1);
  if (rule != RankRule::linear)
    return get_order_statistic(rule == RankRule::ceiling ? std::ceil(rank) : std::round(rank));
  return std::lerp(get_order_statistic(std::floor(rank)), get_order_statistic(std::ceil(rank)),
                   rank - std::floor(rank));
}

/// Ignores NaN values. Returns NaN if no other values remain.
inline double compute_quantile(std::vector<double> values, double probability,
                               RankRule rule = RankRule::ceiling) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return NAN;
  return compute_quantile(static_cast<double>(values.size()), probability, rule, [&](double rank) {
    const auto position = values.begin() + static_cast<std::ptrdiff_t>(rank);
    std::ranges::nth_element(values, position);
    return *position;
  });
}

}  // namespace plume
