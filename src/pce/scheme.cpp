#include "pce/scheme.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <utility>

#include "core/limits.hpp"
#include "core/settings.hpp"
#include "pce/basis.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

CoefficientRule select_rule(const PceSettings& settings, std::size_t input_count) {
  const bool is_gaussian_process = settings.surrogate == SurrogateKind::gaussian_process;
  CoefficientRule rule = settings.rule;
  if (rule == CoefficientRule::automatic) {
    const bool prefers_tensor_rule =
        input_count <= 5 && !is_gaussian_process && !settings.node_count;
    rule = settings.points_per_axis || prefers_tensor_rule ? CoefficientRule::tensor
                                                           : CoefficientRule::least_squares;
  }
  if (is_gaussian_process &&
      (rule != CoefficientRule::least_squares || settings.hyperbolic_exponent)) {
    throw InputError(fmt::format(
        "the gp surrogate requires the least-squares rule, and does not accept points or "
        "hyperbolic; got rule = {}{}",
        to_string(rule), settings.hyperbolic_exponent ? " with hyperbolic set" : ""));
  }
  if (settings.points_per_axis && rule != CoefficientRule::tensor)
    throw InputError(fmt::format(
        "points requires the tensor rule, but rule = {}; set nodes for a sampling-based rule",
        to_string(rule)));
  if (settings.node_count && (rule == CoefficientRule::tensor || rule == CoefficientRule::sparse)) {
    throw InputError(fmt::format("the {} rule does not accept nodes = {}; set degree instead",
                                 to_string(rule), *settings.node_count));
  }
  return rule;
}

// Throws InputError if the node count or the term count is out of range.
FitScheme build_scheme(PceSettings settings, std::size_t input_count, std::size_t cell_count,
                       int degree) {
  const bool is_gaussian_process = settings.surrogate == SurrogateKind::gaussian_process;
  const std::int64_t rule_term_limit = settings.rule == CoefficientRule::least_squares
                                           ? limits::max_least_squares_terms
                                           : limits::max_pce_terms;
  const auto max_term_count =
      std::min<std::size_t>(is_gaussian_process ? limits::max_gp_terms : rule_term_limit,
                            limits::max_pce_coefficients / cell_count);
  settings.degree = degree;
  FitScheme scheme;
  if (settings.rule == CoefficientRule::tensor) {
    settings.points_per_axis = settings.points_per_axis.value_or(degree + 1);
    if (*settings.points_per_axis <= degree)
      throw InputError(fmt::format("degree {} requires at least {} points, but points = {}", degree,
                                   degree + 1, *settings.points_per_axis));
    scheme.node_count =
        std::pow(static_cast<double>(*settings.points_per_axis), static_cast<double>(input_count));
  } else if (settings.rule == CoefficientRule::sparse) {
    scheme.node_count = count_sparse_nodes(input_count, degree);
  }
  const auto check_node_count = [&] {
    if (scheme.node_count <= std::min(static_cast<double>(limits::max_pce_nodes),
                                      1e8 / static_cast<double>(input_count)))
      return;
    throw InputError(fmt::format(
        "the {} rule at degree {} in {} inputs has {:.4g} nodes, which exceeds the node limit; {}",
        to_string(settings.rule), degree, input_count, scheme.node_count,
        settings.node_count
            ? "reduce nodes"
            : "use rule = \"least-squares\", which requires fewer nodes, or a lower degree"));
  };
  check_node_count();
  auto orders = enumerate_orders(settings.surrogate, input_count, degree,
                                 is_gaussian_process ? 2 : settings.hyperbolic_exponent.value_or(1),
                                 max_term_count);
  if (!orders) {
    throw InputError(fmt::format(
        "degree {} in {} inputs exceeds the limit of {} terms; use "
        "a lower degree{}",
        degree, input_count, max_term_count,
        is_gaussian_process ? "" : ", or hyperbolic = 0.5 to omit high-order interactions"));
  }
  const std::size_t term_count = orders->size() / input_count;
  if (scheme.node_count == 0) {
    const std::size_t default_node_count = settings.rule == CoefficientRule::least_squares
                                               ? std::max<std::size_t>(4 * term_count, 256)
                                               : std::max<std::size_t>(64 * term_count, 16384);
    settings.node_count = settings.node_count.value_or(std::bit_ceil(default_node_count));
    scheme.node_count = static_cast<double>(*settings.node_count);
    if (!is_gaussian_process && std::cmp_less(*settings.node_count, term_count))
      throw InputError(fmt::format("degree {} has {} terms, which exceeds nodes = {}", degree,
                                   term_count, *settings.node_count));
    check_node_count();
  }
  scheme.settings = settings;
  scheme.orders = std::move(*orders);
  return scheme;
}

}  // namespace

Design FitScheme::build_design(std::span<const Germ> germs, std::uint64_t seed) const {
  if (settings.rule == CoefficientRule::tensor)
    return build_tensor_design(germs, static_cast<int>(settings.points_per_axis.value()));
  if (settings.rule == CoefficientRule::sparse)
    return build_sparse_design(germs, static_cast<int>(settings.degree.value()));
  // High-degree terms require nodes in the tails. With more than 6 inputs the degree is low, and
  // the importance weights would have too high a variance.
  const bool oversamples_tails = settings.rule == CoefficientRule::least_squares &&
                                 settings.surrogate == SurrogateKind::polynomial &&
                                 germs.size() <= 6;
  return build_sobol_design(germs, settings.node_count.value(),
                            oversamples_tails || settings.rule == CoefficientRule::importance,
                            seed);
}

std::vector<FitScheme> build_schemes(const PceSettings& requested_settings, std::size_t input_count,
                                     std::size_t cell_count) {
  check_ranges(requested_settings);
  PceSettings settings = requested_settings;
  settings.rule = select_rule(requested_settings, input_count);
  if (requested_settings.degree)
    return {build_scheme(settings, input_count, cell_count,
                         static_cast<int>(*requested_settings.degree))};

  const bool is_gaussian_process = settings.surrogate == SurrogateKind::gaussian_process;
  std::vector<FitScheme> schemes;
  for (const int degree : {1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 25, 30}) {
    FitScheme scheme;
    try {
      scheme = build_scheme(settings, input_count, cell_count, degree);
    } catch (const InputError&) {
      if (schemes.empty()) throw;
      break;
    }
    // Without an explicit degree, limit the cost of each fit to a few seconds.
    const auto term_count =
        static_cast<double>(scheme.orders.size()) / static_cast<double>(input_count);
    const double multiplication_count =
        scheme.node_count * term_count *
        (static_cast<double>(cell_count) +
         (settings.rule == CoefficientRule::least_squares ? term_count : 0));
    const bool is_within_budget =
        (requested_settings.node_count || requested_settings.points_per_axis ||
         scheme.node_count <= 70'000) &&
        multiplication_count <= 5e10 && term_count <= (is_gaussian_process ? 700 : 3000);
    if (!is_within_budget && !schemes.empty()) break;
    schemes.push_back(std::move(scheme));
  }
  return schemes;
}

}  // namespace plume
