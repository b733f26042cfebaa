#include <fmt/format.h>

#include <cmath>

#include "pce/basis.hpp"
#include "pce/design.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

Germ make_germ(const std::string& distribution) {
  return GermSet(build_model(make_scalar_problem("0", distribution, "[0, 1]")))
      .random_germs.front();
}

double compute_rising_factorial(double base, int factor_count) {
  return std::exp(std::lgamma(base + factor_count) - std::lgamma(base));
}

// Matching the distribution's moments verifies both the Gauss rule and its recurrence coefficients.
TEST(PceBasis, GaussRulesMatchMomentsOfEveryDistribution) {
  const auto compute_half_normal_moment = [](int k) {
    return std::pow(2, k / 2.0) * std::tgamma((k + 1) / 2.0) / std::sqrt(M_PI);
  };
  const auto compute_normal_moment = [&](int k) {
    return k % 2 == 0 ? compute_half_normal_moment(k) : 0;
  };
  const auto compute_uniform_moment = [](int k) { return std::pow(2, k) / (k + 1); };
  // Raw moments of the input; in the last four cases, of its logarithm.
  const std::vector<std::pair<std::string, std::function<double(int)>>> cases = {
      {"uniform(0, 2)", compute_uniform_moment},
      {"normal(0, 1)", compute_normal_moment},
      {"exponential(2)", [](int k) { return std::tgamma(k + 1) / std::pow(2, k); }},
      {"gamma(0.3, 2)", [](int k) { return compute_rising_factorial(0.3, k) / std::pow(2, k); }},
      {"chi_square(5)", [](int k) { return compute_rising_factorial(2.5, k) * std::pow(2, k); }},
      {"beta(2, 5)",
       [](int k) { return compute_rising_factorial(2, k) / compute_rising_factorial(7, k); }},
      {"beta(0.5, 0.5)",
       [](int k) { return compute_rising_factorial(0.5, k) / compute_rising_factorial(1, k); }},
      {"truncated(normal(0, 1), 0, inf)", compute_half_normal_moment},
      {"truncated(uniform(-5, 2), 0, 9)", compute_uniform_moment},
      {"truncated(beta(0.5, 3), 0, 1)",
       [](int k) { return compute_rising_factorial(0.5, k) / compute_rising_factorial(3.5, k); }},
      {"lognormal(0, 1)", compute_normal_moment},
      {"loguniform(1, exp(2))", compute_uniform_moment},
      {"truncated(lognormal(0, 1), 1, inf)", compute_half_normal_moment},
      {"truncated(lognormal(0, 1), 0, inf)", compute_normal_moment}};
  for (const auto& [distribution, compute_moment] : cases) {
    const Germ germ = make_germ(distribution);
    const GaussRule rule = germ.build_gauss_rule(12);
    for (int k = 0; k < 24; ++k) {
      double quadrature_sum = 0;
      for (int i = 0; i < 12; ++i) {
        const double value = germ.to_input_value(rule.nodes[i]);
        quadrature_sum += rule.weights[i] *
                          std::pow(germ.get_input().is_logarithmic ? std::log(value) : value, k);
      }
      EXPECT_NEAR(quadrature_sum, compute_moment(k),
                  1e-9 * (compute_moment(k) == 0 ? compute_moment(k + 1) : compute_moment(k)))
          << distribution << ", moment " << k;
    }
  }
}

double measure_orthonormality_error(const std::vector<Germ>& germs, int degree,
                                    const Design& design) {
  Surrogate surrogate{
      .orders = enumerate_orders(SurrogateKind::polynomial, germs.size(), degree, 1, 1000).value()};
  for (const Germ& germ : germs) surrogate.inputs.push_back(germ.get_input());
  const std::size_t term_count = surrogate.get_term_count();
  std::vector<double> values(design.get_node_count() * term_count);
  Basis(surrogate).evaluate_terms(design.points, nullptr, values.data(),
                                  static_cast<std::int64_t>(term_count), 1);
  double max_error = 0;
  for (std::size_t pair_index = 0; pair_index < term_count * term_count; ++pair_index) {
    double quadrature_sum = pair_index / term_count == pair_index % term_count ? -1 : 0;
    for (std::int64_t node = 0; node < design.get_node_count(); ++node) {
      quadrature_sum += design.weights[node] * values[node * term_count + pair_index / term_count] *
                        values[node * term_count + pair_index % term_count];
    }
    max_error = std::max(max_error, std::abs(quadrature_sum));
  }
  return max_error;
}

TEST(PceBasis, TermsAreOrthonormalUnderEveryRule) {
  const std::vector<Germ> germs = {make_germ("normal(1, 2)"), make_germ("uniform(3, 4)"),
                                   make_germ("truncated(gamma(2, 1), 0.5, 4)")};
  EXPECT_LT(measure_orthonormality_error(germs, 5, build_tensor_design(germs, 6)), 1e-11);
  EXPECT_LT(measure_orthonormality_error(germs, 5, build_sparse_design(germs, 5)), 1e-11);
  EXPECT_LT(measure_orthonormality_error(germs, 2, build_sobol_design(germs, 1 << 15, false, 1)),
            0.03);
  EXPECT_LT(measure_orthonormality_error(germs, 2, build_sobol_design(germs, 1 << 15, true, 1)),
            0.003);
}

TEST(PceBasis, TruncatedBasesHaveExpectedTermCounts) {
  const auto count_terms = [](std::size_t input_count, int degree, double hyperbolic_exponent) {
    return enumerate_orders(SurrogateKind::polynomial, input_count, degree, hyperbolic_exponent,
                            10'000)
               .value()
               .size() /
           input_count;
  };
  EXPECT_EQ(count_terms(3, 6, 1), 84);
  EXPECT_EQ(count_terms(6, 4, 1), 210);
  // 1 constant term, 4 orders for each of 6 inputs, and 15 pairwise products.
  EXPECT_EQ(count_terms(6, 4, 0.5), 1 + 6 * 4 + 15);
  EXPECT_FALSE(enumerate_orders(SurrogateKind::polynomial, 1000, 30, 1, 1000));
}

}  // namespace
}  // namespace plume::test
