#include "pce/variances.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/vectorised.hpp"
#include "device/cpu/cpu_algebra.hpp"
#include "pce/basis.hpp"

namespace plume {
namespace {

// Writes a cell's coefficients to `scaled_coefficients`, divided by the maximum magnitude so that
// their squares neither overflow nor underflow, with the constant term set to 0. Returns the
// divisor.
double normalise_coefficients(const double* coefficients, std::size_t term_count,
                              double* scaled_coefficients) {
  double max_magnitude = 1e-300;
#pragma omp simd reduction(max : max_magnitude)
  for (std::size_t term = 1; term < term_count; ++term)
    max_magnitude =
        std::abs(coefficients[term]) > max_magnitude ? std::abs(coefficients[term]) : max_magnitude;
  const double inverse_magnitude = 1 / max_magnitude;
#pragma omp simd
  for (std::size_t term = 0; term < term_count; ++term)
    scaled_coefficients[term] = coefficients[term] * inverse_magnitude;
  scaled_coefficients[0] = 0;
  return max_magnitude;
}

// With orthonormal terms, each partial variance is a sum of squared coefficients.
class PolynomialDecomposer {
 public:
  explicit PolynomialDecomposer(const Surrogate& surrogate)
      : surrogate_(surrogate),
        input_count_(surrogate.inputs.size()),
        main_effect_terms_(input_count_),
        interaction_terms_(input_count_) {
    for (std::size_t term = 0; term < surrogate.get_term_count(); ++term) {
      const auto orders = std::span(surrogate.orders).subspan(term * input_count_, input_count_);
      const bool is_main_effect = std::ranges::count(orders, 0) + 1 == std::ssize(orders);
      for (std::size_t input = 0; input < input_count_; ++input) {
        if (orders[input] > 0)
          (is_main_effect ? main_effect_terms_ : interaction_terms_)[input].push_back(term);
      }
    }
  }

  PLUME_VECTORISED void decompose_variance(std::size_t first_cell, std::size_t end_cell,
                                           VarianceDecomposition& result) const {
    const std::size_t term_count = surrogate_.get_term_count();
    std::vector<double> squares(term_count);
    for (std::size_t cell = first_cell; cell < end_cell; ++cell) {
      const double* coefficients = &surrogate_.coefficients[cell * term_count];
      const double scale = normalise_coefficients(coefficients, term_count, squares.data());
      double variance = 0;
#pragma omp simd reduction(+ : variance)
      for (std::size_t term = 0; term < term_count; ++term)
        variance += squares[term] *= squares[term];
      result.mean[cell] = coefficients[0];
      result.sd[cell] = scale * std::sqrt(variance);
      const auto compute_variance_fraction = [&](const std::vector<std::size_t>& term_indices) {
        return std::transform_reduce(term_indices.begin(), term_indices.end(), 0.0, std::plus(),
                                     [&](std::size_t term) { return squares[term]; }) /
               variance;
      };
      for (std::size_t input = 0; input < input_count_; ++input) {
        result.first_order[cell * input_count_ + input] =
            compute_variance_fraction(main_effect_terms_[input]);
        result.total_order[cell * input_count_ + input] =
            result.first_order[cell * input_count_ + input] +
            compute_variance_fraction(interaction_terms_[input]);
      }
    }
  }

 private:
  const Surrogate& surrogate_;
  std::size_t input_count_;
  // [input]: term indices.
  std::vector<std::vector<std::size_t>> main_effect_terms_, interaction_terms_;
};

// The terms are not orthogonal but are separable, so the mean square of a conditional expectation
// of the surrogate is a quadratic form whose matrix is an elementwise product over the inputs.
class GaussianProcessDecomposer {
 public:
  GaussianProcessDecomposer(const Surrogate& surrogate, std::span<const Germ> germs)
      : surrogate_(surrogate),
        term_count_(surrogate.get_term_count()),
        function_count_(std::ranges::max(surrogate.orders) + 1),
        scaled_coefficients_(surrogate.coefficients.size()) {
    std::vector<double> values(function_count_);
    for (const Germ& germ : germs) {
      std::vector<double>& gram = grams_.emplace_back(function_count_ * function_count_);
      const GaussRule rule = germ.build_gauss_rule(Germ::max_point_count);
      for (std::size_t node = 0; node < rule.nodes.size(); ++node) {
        evaluate_univariate_basis(surrogate.kind, germ.get_input(), rule.nodes[node], values);
        for (std::size_t i = 0; i < gram.size(); ++i)
          gram[i] += rule.weights[node] * values[i / function_count_] * values[i % function_count_];
      }
    }
    for (std::size_t cell = 0; cell < surrogate.get_cell_count(); ++cell) {
      scales_.push_back(normalise_coefficients(&surrogate.coefficients[cell * term_count_],
                                               term_count_,
                                               &scaled_coefficients_[cell * term_count_]));
    }
  }

  void decompose_variance(VarianceDecomposition& result) {
    const std::size_t input_count = grams_.size();
    // The first row holds the mean of each term.
    const std::vector<double> means = build_moment_matrix([](std::size_t) { return false; });
    const std::vector<double> total_variances =
        compute_partial_variances([](std::size_t) { return true; }, means);
    for (std::size_t cell = 0; cell < total_variances.size(); ++cell) {
      result.mean[cell] = std::inner_product(&means[0], &means[term_count_],
                                             &surrogate_.coefficients[cell * term_count_], 0.0);
      result.sd[cell] = scales_[cell] * std::sqrt(std::max(total_variances[cell], 0.0));
    }
    for (std::size_t input = 0; input < input_count; ++input) {
      const std::vector<double> first_order_variances =
          compute_partial_variances([&](std::size_t i) { return i == input; }, means);
      const std::vector<double> complement_variances =
          compute_partial_variances([&](std::size_t i) { return i != input; }, means);
      for (std::size_t cell = 0; cell < total_variances.size(); ++cell) {
        result.first_order[cell * input_count + input] =
            std::clamp(first_order_variances[cell] / total_variances[cell], 0.0, 1.0);
        result.total_order[cell * input_count + input] =
            std::clamp(1 - complement_variances[cell] / total_variances[cell], 0.0, 1.0);
      }
    }
  }

 private:
  template <class Predicate>
  [[nodiscard]] std::vector<double> build_moment_matrix(Predicate is_retained) const {
    std::vector<double> entries(term_count_ * term_count_, 1.0);
    for (std::size_t input = 0; input < grams_.size(); ++input) {
      const std::vector<double>& gram = grams_[input];
      for (std::size_t i = 0; i < entries.size(); ++i) {
        const std::size_t a = surrogate_.orders[i / term_count_ * grams_.size() + input];
        const std::size_t b = surrogate_.orders[i % term_count_ * grams_.size() + input];
        entries[i] *= is_retained(input) ? gram[a * function_count_ + b] : gram[a] * gram[b];
      }
    }
    return entries;
  }

  // Returns the variance of each cell's scaled surrogate after averaging over the inputs for which
  // is_retained is false.
  template <class Predicate>
  std::vector<double> compute_partial_variances(Predicate is_retained,
                                                const std::vector<double>& means) {
    std::vector<double> quadratic_form = build_moment_matrix(is_retained);
    for (std::size_t i = 0; i < quadratic_form.size(); ++i) quadratic_form[i] -= means[i];
    const auto term_count = static_cast<std::int64_t>(term_count_);
    const auto cell_count = std::ssize(scales_);
    std::vector<double> product(scaled_coefficients_.size());
    get_cpu_algebra().multiply_matrices(
        1, 1, {quadratic_form.data(), term_count, term_count, term_count},
        {scaled_coefficients_.data(), term_count, cell_count, term_count}, Transposition::none, 0,
        {product.data(), term_count, cell_count, term_count});
    std::vector<double> cell_variances(cell_count);
    for (std::size_t i = 0; i < product.size(); ++i)
      cell_variances[i / term_count_] += product[i] * scaled_coefficients_[i];
    return cell_variances;
  }

  const Surrogate& surrogate_;
  std::size_t term_count_, function_count_;
  std::vector<std::vector<double>> grams_;  // [input]: Gram matrix of its basis functions
  std::vector<double> scaled_coefficients_, scales_;
};

}  // namespace

VarianceDecomposition compute_variances(const Surrogate& surrogate, std::span<const Germ> germs) {
  const std::vector<double> cell_zeros(surrogate.get_cell_count());
  const std::vector<double> index_zeros(surrogate.get_cell_count() * germs.size());
  VarianceDecomposition result{cell_zeros, cell_zeros, index_zeros, index_zeros};
  if (surrogate.kind == SurrogateKind::gaussian_process) {
    GaussianProcessDecomposer(surrogate, germs).decompose_variance(result);
  } else {
    const PolynomialDecomposer decomposer(surrogate);
    tbb::parallel_for(tbb::blocked_range<std::size_t>(0, surrogate.get_cell_count(), 128),
                      [&](const auto& cell_range) {
                        decomposer.decompose_variance(cell_range.begin(), cell_range.end(), result);
                      });
  }
  return result;
}

}  // namespace plume
