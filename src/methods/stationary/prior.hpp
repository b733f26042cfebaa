// The stationary priors' covariances at alpha = 1, with time in steps.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include "plume/settings.hpp"

namespace plume {

class Prior {
 public:
  Prior(Method method, double length_scale)
      : is_squared_exponential_(method == Method::squared_exponential),
        length_scale_(length_scale) {}

  // The covariance of two derivatives at distance `x`.
  [[nodiscard]] double get_derivative_covariance(double x) const {
    return is_squared_exponential_ ? sqrt_pi * length_scale_ * evaluate_gaussian(x)
                                   : evaluate_triangle(x);
  }

  // The covariance of the state's increment over [start_position, end_position] with the derivative
  // at `knot`.
  [[nodiscard]] double get_cross_covariance(double start_position, double end_position,
                                            double knot) const {
    return get_integral(end_position - knot) - get_integral(start_position - knot);
  }

  // The covariance of the increments over [a, b] and [c, d]. The linearly growing part of the
  // double integral is computed separately, to avoid cancellation.
  [[nodiscard]] double get_increment_covariance(double a, double b, double c, double d) const {
    const double overlap_length = std::max(0.0, std::min(b, d) - std::max(a, c));
    return 2 * get_total_integral() * overlap_length + get_decaying_part(b - c) -
           get_decaying_part(a - c) - get_decaying_part(b - d) + get_decaying_part(a - d);
  }

  // The magnitude of the terms that get_increment_covariance() subtracts.
  [[nodiscard]] double get_increment_term_scale() const { return get_decaying_part(0); }

  // Derivatives more than this many steps apart are independent, to 1e-15.
  [[nodiscard]] int get_bandwidth() const {
    return std::max(1,
                    static_cast<int>(is_squared_exponential_ ? 11.8 * length_scale_
                                                             : std::ceil(2 * length_scale_) - 1));
  }

 private:
  static constexpr double sqrt_pi = 1 / std::numbers::inv_sqrtpi;

  [[nodiscard]] double evaluate_gaussian(double x) const {
    return std::exp(-x * x / (4 * length_scale_ * length_scale_));
  }
  [[nodiscard]] double evaluate_triangle(double x) const {
    return std::max(0.0, 2 * length_scale_ - std::abs(x));
  }
  // The integral of get_derivative_covariance() from 0 to infinity, and from 0 to x.
  [[nodiscard]] double get_total_integral() const {
    return (is_squared_exponential_ ? std::numbers::pi : 2) * length_scale_ * length_scale_;
  }
  [[nodiscard]] double get_integral(double x) const {
    if (is_squared_exponential_) return get_total_integral() * std::erf(x / (2 * length_scale_));
    return std::copysign(get_total_integral() - evaluate_triangle(x) * evaluate_triangle(x) / 2, x);
  }
  // The antiderivative of get_integral(), minus get_total_integral()*|x| and a constant.
  [[nodiscard]] double get_decaying_part(double x) const {
    if (std::abs(x) > get_bandwidth() + 2) return 0;
    if (!is_squared_exponential_)
      return evaluate_triangle(x) * evaluate_triangle(x) * evaluate_triangle(x) / 6;
    return 2 * sqrt_pi * length_scale_ * length_scale_ * length_scale_ * evaluate_gaussian(x) -
           get_total_integral() * std::abs(x) * std::erfc(std::abs(x) / (2 * length_scale_));
  }

  bool is_squared_exponential_;
  double length_scale_;
};

}  // namespace plume
