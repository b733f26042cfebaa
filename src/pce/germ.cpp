#include "pce/germ.hpp"

#include <fmt/format.h>

#include <Eigen/Eigenvalues>
#include <cmath>
#include <numbers>

#include "core/limits.hpp"
#include "pce/basis.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

// The recurrence of the Jacobi polynomials for a beta(a, b) variable on [-1, 1].
std::pair<double, double> compute_jacobi_recurrence(double a, double b, double k) {
  const double sum = 2 * k + a + b - 2;
  if (k == 0) return {(a - b) / (a + b), 0};
  const double ratio = k == 1 ? 1 : (k + a + b - 2) / (sum - 1);
  return {(a - b) * (a + b - 2) / (sum * (sum + 2)),
          std::sqrt(4 * k * (k + a - 1) * (k + b - 1) * ratio / (sum * sum * (sum + 1)))};
}

}  // namespace

Germ::Germ(std::string name, const Distribution& distribution) : distribution_(distribution) {
  input_.name = std::move(name);
  input_.is_logarithmic = distribution.is_logarithmic();
  if (std::isinf(distribution.low) && std::isinf(distribution.high)) {
    compute_closed_form_recurrence();
  } else {
    compute_stieltjes_recurrence();
  }
  for (const bool is_upper : {false, true}) {
    const double endpoint = distribution.compute_tail_quantile(0, is_upper);
    const double tail_bound =
        standardise_value(input_, distribution.compute_tail_quantile(1e-6, is_upper));
    // Use tail_bound if the endpoint is at least 3 beyond it in z, to limit a Gaussian process's
    // box.
    (is_upper ? input_.max_z : input_.min_z) =
        std::abs(standardise_value(input_, endpoint) - tail_bound) < 3
            ? standardise_value(input_, endpoint)
            : tail_bound;
  }
}

void Germ::compute_closed_form_recurrence() {
  auto [a, b] = distribution_.arguments;
  const Family family = distribution_.family;
  if (family == Family::loguniform) std::tie(a, b) = std::pair(std::log(a), std::log(b));
  if (family == Family::exponential) std::tie(a, b) = std::pair(1.0, double{a});
  if (family == Family::chi_square) std::tie(a, b) = std::pair(a / 2, 0.5);
  for (int degree = 0; degree <= max_point_count; ++degree) {
    const double k = degree;
    std::pair<double, double> coefficients;
    if (family == Family::normal || family == Family::lognormal) {  // Hermite
      std::tie(input_.centre, input_.scale, coefficients) =
          std::tuple(a, b, std::pair(0.0, std::sqrt(k)));
    } else if (family == Family::uniform || family == Family::loguniform) {  // Legendre
      std::tie(input_.centre, input_.scale, coefficients) =
          std::tuple((a + b) / 2, (b - a) / 2, compute_jacobi_recurrence(1, 1, k));
    } else if (family == Family::beta) {
      std::tie(input_.centre, input_.scale, coefficients) =
          std::tuple(0.5, 0.5, compute_jacobi_recurrence(a, b, k));
    } else {  // Laguerre, centred on the mean and scaled by the standard deviation
      std::tie(input_.centre, input_.scale, coefficients) = std::tuple(
          a / b, std::sqrt(a) / b, std::pair(2 * k / std::sqrt(a), std::sqrt(k * (k + a - 1) / a)));
    }
    input_.alpha.push_back(coefficients.first);
    input_.beta.push_back(coefficients.second);
  }
}

// Stieltjes procedure on a tanh-sinh rule over the probability, which resolves both tails.
void Germ::compute_stieltjes_recurrence() {
  input_.centre = distribution_.compute_tail_quantile(0.5, false);
  input_.scale = (distribution_.compute_tail_quantile(0.16, true) -
                  distribution_.compute_tail_quantile(0.16, false)) /
                 2;
  constexpr int half_node_count = 704;
  Eigen::ArrayXd z(2 * half_node_count + 1);
  Eigen::ArrayXd current_values(2 * half_node_count + 1);  // polynomial values times sqrt(weight)
  for (int i = -half_node_count; i <= half_node_count; ++i) {
    const double t = std::abs(i) / 128.0;
    const double tail_probability = 1 / (1 + std::exp(std::numbers::pi * std::sinh(t)));
    z(i + half_node_count) =
        standardise_value(input_, distribution_.compute_tail_quantile(tail_probability, i > 0));
    current_values(i + half_node_count) =
        std::sqrt(tail_probability * (1 - tail_probability) * std::cosh(t));
  }
  // A truncated distribution's tail can underflow.
  current_values = z.isFinite().select(current_values, 0);
  z = z.isFinite().select(z, 0);
  current_values /= current_values.matrix().norm();
  Eigen::ArrayXd previous_values = Eigen::ArrayXd::Zero(z.size());
  for (double beta = 0; input_.alpha.size() <= max_point_count;) {
    input_.alpha.push_back((z * current_values.square()).sum());
    input_.beta.push_back(beta);
    previous_values = (z - input_.alpha.back()) * current_values - beta * previous_values;
    beta = previous_values.matrix().norm();
    previous_values /= beta;
    previous_values.swap(current_values);
  }
}

double Germ::compute_standard_quantile(double probability) const {
  return standardise_value(input_, distribution_.compute_tail_quantile(
                                       std::min(probability, 1 - probability), probability > 0.5));
}

double Germ::to_input_value(double z) const {
  return std::clamp(unstandardise_value(input_, z), distribution_.low, distribution_.high);
}

// Computes the nodes by the Golub-Welsch algorithm, and the weights from the polynomials, which
// preserves the relative accuracy of small weights.
GaussRule Germ::build_gauss_rule(int point_count) const {
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver;
  solver.computeFromTridiagonal(
      Eigen::Map<const Eigen::VectorXd>(input_.alpha.data(), point_count),
      Eigen::Map<const Eigen::VectorXd>(input_.beta.data() + 1, point_count - 1),
      Eigen::EigenvaluesOnly);
  GaussRule rule;
  Eigen::VectorXd values(point_count);
  for (const double node : solver.eigenvalues()) {
    // Round to exactly 0, so that the central nodes of a sparse design merge.
    rule.nodes.push_back(std::abs(node) < 1e-13 ? 0 : node);
    evaluate_univariate_basis(SurrogateKind::polynomial, input_, node,
                              {values.data(), static_cast<std::size_t>(point_count)});
    rule.weights.push_back(1 / values.squaredNorm());
  }
  return rule;
}

GermSet::GermSet(const Model& model) {
  if (std::ssize(model.inputs.specs) > limits::max_pce_inputs) {
    throw InputError(
        fmt::format("{} uncertain inputs exceed the limit of {} for an expansion; use plume solve",
                    model.inputs.specs.size(), limits::max_pce_inputs));
  }
  for (const Input& input : model.inputs.specs) {
    const auto get_argument = [&](int i) {
      if (model.graph[input.arguments[i]].dependencies == 0)
        return model.graph[input.arguments[i]].value;
      throw InputError(fmt::format(
          "pce requires independent inputs, but the distribution of {} depends on another input; "
          "write it with a new input, as in b = \"a + 2*z\" with z = \"normal(0, 1)\"",
          input.name));
    };
    const Distribution distribution{
        input.family, {get_argument(0), get_argument(1)}, get_argument(2), get_argument(3)};
    fixed_values.push_back(distribution.get_point_value());
    germ_indices.push_back(std::isnan(fixed_values.back()) ? static_cast<int>(random_germs.size())
                                                           : -1);
    if (std::isnan(fixed_values.back())) random_germs.emplace_back(input.name, distribution);
  }
  if (random_germs.empty())
    throw InputError(
        "no uncertain inputs: assign a distribution to a parameter or an initial value");
}

}  // namespace plume
