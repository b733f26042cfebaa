// Enumeration and evaluation of a surrogate's basis terms.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "plume/surrogate.hpp"

namespace plume {

// Returns z for transformed_value, which is log x if input.is_logarithmic is set, or else x.
inline double standardise_value(const SurrogateInput& input, double transformed_value) {
  return (transformed_value - input.centre) / input.scale;
}

// Returns the input value x that corresponds to `z`.
inline double unstandardise_value(const SurrogateInput& input, double z) {
  const double transformed_value = input.centre + input.scale * z;
  return input.is_logarithmic ? std::exp(transformed_value) : transformed_value;
}

// Sets values[k] to the basis function of order k at z; order 0 is the constant 1. A Gaussian
// process uses the Laplacian eigenfunctions on a box twice as wide as the input's range.
void evaluate_univariate_basis(SurrogateKind kind, const SurrogateInput& input, double z,
                               std::span<double> values);

// Returns the angular frequency of an eigenfunction, with the input's range scaled to [-1, 1].
double compute_frequency(int order);

// Returns the orders, [term][input], whose `norm_exponent`-norm is at most `degree`, with the
// constant term first, or nullopt if there are more than max_term_count terms. For a Gaussian
// process, every order is then increased by 1 and a new constant term is prepended.
std::optional<std::vector<std::int32_t>> enumerate_orders(SurrogateKind kind,
                                                          std::size_t input_count, int degree,
                                                          double norm_exponent,
                                                          std::size_t max_term_count);

class Basis {
 public:
  explicit Basis(const Surrogate& surrogate);

  // Sets output[point * point_stride + term * term_stride] to each term's value at `points`, which
  // is [point][input] and standardised. Multiplies by weights[point] unless `weights` is null.
  void evaluate_terms(std::span<const double> points, const double* weights, double* output,
                      std::int64_t point_stride, std::int64_t term_stride) const;

 private:
  const Surrogate& surrogate_;
  std::size_t function_count_ = 1;           // per input
  std::vector<std::size_t> factor_indices_;  // indices into [input][order], grouped by term
  std::vector<std::size_t> factor_ends_;     // [term]: end offset in factor_indices_
};

}  // namespace plume
