#include "model/density.hpp"

#include <cmath>
#include <numbers>

namespace plume {
namespace {

struct DistributionArguments {
  Term a, b, c, low, high;

  DistributionArguments(Graph& graph, const DistributionSpec& spec)
      : a{&graph, spec.arguments[0]},
        b{&graph, spec.arguments[1]},
        c{&graph, spec.third_argument},
        low{&graph, spec.arguments[2]},
        high{&graph, spec.arguments[3]} {}
};

// Converts a lognormal or loguniform `spec` to the distribution of its logarithm.
DistributionSpec convert_to_log_space(Graph& graph, DistributionSpec spec) {
  const DistributionArguments arguments(graph, spec);
  if (spec.family == Family::loguniform)
    spec.arguments = {log(arguments.a).id, log(arguments.b).id};
  spec.family = spec.family == Family::loguniform ? Family::uniform : Family::normal;
  spec.arguments[2] = log(arguments.low.apply_op(Op::maximum, arguments.a.make_constant(0))).id;
  spec.arguments[3] = log(arguments.high).id;
  return spec;
}

bool is_logarithmic(const DistributionSpec& spec) {
  return Distribution{spec.family}.is_logarithmic();
}

// The support of the distribution after truncation.
std::pair<Term, Term> get_support(Family family, const DistributionArguments& arguments) {
  if (family == Family::normal) return {arguments.low, arguments.high};
  const Term min_value = family == Family::uniform ? arguments.a : arguments.a.make_constant(0);
  const Term max_value = family == Family::uniform
                             ? arguments.b
                             : arguments.a.make_constant(family == Family::beta ? 1 : HUGE_VAL);
  return {arguments.low.is_equal_to(-HUGE_VAL) ? min_value
                                               : min_value.apply_op(Op::maximum, arguments.low),
          arguments.high.is_equal_to(HUGE_VAL) ? max_value
                                               : max_value.apply_op(Op::minimum, arguments.high)};
}

Term compute_truncated_mass(Family family, const DistributionArguments& arguments) {
  const auto [low, high] = get_support(family, arguments);
  if (family == Family::uniform) return (high - low) / (arguments.b - arguments.a);
  if (family == Family::exponential)
    return high.is_equal_to(HUGE_VAL) ? exp(-arguments.a * low)
                                      : exp(-arguments.a * low) - exp(-arguments.a * high);
  const auto get_tail_mass = [&](Term distance) {
    return 0.5 * (distance / (std::numbers::sqrt2 * arguments.b)).apply_op(Op::erfc);
  };
  if (high.is_equal_to(HUGE_VAL)) return get_tail_mass(low - arguments.a);
  if (low.is_equal_to(-HUGE_VAL)) return get_tail_mass(arguments.a - high);
  // Use the side on which both tail masses are small, to avoid cancellation.
  return choose(arguments.a < low,
                get_tail_mass(low - arguments.a) - get_tail_mass(high - arguments.a),
                get_tail_mass(arguments.a - high) - get_tail_mass(arguments.a - low));
}

// Returns x * log(y), or 0 if x is 0.
Term compute_xlogy(Term x, Term y) { return choose(x, x * log(y), 0); }

Density build_continuous_density(Family family, const DistributionArguments& arguments, Term x) {
  const auto [a, b, c, low, high] = arguments;
  const auto require_positive = [](Term value, const char* violation_message) {
    return Density::Condition{0 < value, violation_message};
  };
  switch (family) {
    case Family::uniform:
      return {-log(b - a),
              0.5 * (a + b),
              b - a,
              {{(a <= x) * (x <= b), "lies outside its range"}},
              {{a < b, "lo must be less than hi"}}};
    case Family::normal: {
      const Term z = (x - a) / b;
      return {-0.5 * z * z - (log(b) + 0.5 * std::log(2 * std::numbers::pi)),
              a,
              b,
              {},
              {require_positive(b, "the sd must be positive")}};
    }
    case Family::exponential:
      return {log(a) - a * x,
              1 / a,
              1 / a,
              {{0 <= x, "cannot be negative"}},
              {require_positive(a, "the rate must be positive")}};
    case Family::beta: {
      const Term mean = a / (a + b);
      return {
          lgamma(a + b) - lgamma(a) - lgamma(b) + (a - 1) * log(x) +
              (b - 1) * (-x).apply_op(Op::log1p),
          mean,
          sqrt(mean * (1 - mean) / (a + b + 1)),
          {{(0 < x) * (x < 1), "must lie between 0 and 1"}},
          {require_positive(a, "a must be positive"), require_positive(b, "b must be positive")}};
    }
    case Family::student_t: {
      const Term z = (x - b) / c;
      const Term constant =
          lgamma(0.5 * (a + 1)) - lgamma(0.5 * a) - 0.5 * log(std::numbers::pi * a) - log(c);
      return {constant - 0.5 * (a + 1) * (z * z / a).apply_op(Op::log1p),
              b,
              c * sqrt((a + 3) / (a + 1)),
              {},
              {require_positive(a, "df must be positive"),
               require_positive(c, "the scale must be positive")}};
    }
    default: {
      const Term shape = family == Family::gamma ? a : 0.5 * a;
      const Term rate = family == Family::gamma ? b : a.make_constant(0.5);
      return {shape * log(rate) - lgamma(shape) + (shape - 1) * log(x) - rate * x,
              shape / rate,
              sqrt(shape) / rate,
              {{0 < x, "must be positive"}},
              {require_positive(shape, "the shape must be positive"),
               require_positive(rate, "the rate must be positive")}};
    }
  }
}

// A negative mean, which the solver's draws can produce, is clamped to 0.
Density build_count_density(Family family, const DistributionArguments& arguments, Term k) {
  const Term mean = arguments.a.apply_op(Op::maximum, k.make_constant(0));
  const std::vector<Density::Condition> integer_conditions = {
      {(0 <= k) * (k <= k.apply_op(Op::floor)), "must be a non-negative integer"}};
  if (family == Family::poisson)
    return {compute_xlogy(k, mean) - mean - lgamma(k + 1),
            mean,
            sqrt(mean + 0.5),
            integer_conditions,
            {}};
  const Term size = arguments.b;
  return {lgamma(k + size) - lgamma(size) - lgamma(k + 1) -
              size * (mean / size).apply_op(Op::log1p) + compute_xlogy(k, mean / (mean + size)),
          mean,
          sqrt(mean + 0.5 + mean * mean / size),
          integer_conditions,
          {{0 < size, "the size must be positive"}}};
}

}  // namespace

bool has_mass_formula(Family family) { return family <= Family::exponential; }

Density build_density(Graph& graph, const DistributionSpec& spec, Term value) {
  if (is_logarithmic(spec)) {
    Density density = build_density(graph, convert_to_log_space(graph, spec), log(value));
    density.log_density = density.log_density - log(value);
    density.value_conditions.insert(density.value_conditions.begin(),
                                    {0 < value, "must be positive"});
    return density;
  }
  const DistributionArguments arguments(graph, spec);
  const bool is_discrete =
      spec.family == Family::poisson || spec.family == Family::negative_binomial;
  Density density = is_discrete ? build_count_density(spec.family, arguments, value)
                                : build_continuous_density(spec.family, arguments, value);
  if (arguments.low.is_equal_to(-HUGE_VAL) && arguments.high.is_equal_to(HUGE_VAL)) return density;
  density.value_conditions.push_back(
      {(arguments.low <= value) * (value <= arguments.high), "lies outside its truncation"});
  if (has_mass_formula(spec.family))
    density.log_density = density.log_density - log(compute_truncated_mass(spec.family, arguments));
  return density;
}

ParameterTransform build_parameter_transform(Graph& graph, const DistributionSpec& prior,
                                             Term unconstrained_value, Term parameter) {
  if (is_logarithmic(prior)) {
    ParameterTransform transform = build_parameter_transform(
        graph, convert_to_log_space(graph, prior), unconstrained_value, log(parameter));
    transform.value = exp(transform.value);
    return transform;
  }
  const auto [low, high] = get_support(prior.family, DistributionArguments(graph, prior));
  // log_prior initially holds the log Jacobian, log |d value / d unconstrained_value|.
  ParameterTransform transform{unconstrained_value, unconstrained_value.make_constant(0),
                               parameter};
  if (!low.is_equal_to(-HUGE_VAL) && !high.is_equal_to(HUGE_VAL)) {
    const Term magnitude = unconstrained_value.apply_op(Op::fabs);
    transform = {low + (high - low) / (1 + exp(-unconstrained_value)),
                 log(high - low) - magnitude - 2 * exp(-magnitude).apply_op(Op::log1p),
                 log((parameter - low) / (high - parameter))};
  } else if (!low.is_equal_to(-HUGE_VAL)) {
    transform = {low + exp(unconstrained_value), unconstrained_value, log(parameter - low)};
  } else if (!high.is_equal_to(HUGE_VAL)) {
    transform = {high - exp(unconstrained_value), unconstrained_value, log(high - parameter)};
  }
  const Density value_density = build_density(graph, prior, transform.value);
  transform.log_prior = transform.log_prior + value_density.log_density;
  for (const Density::Condition& condition : value_density.argument_conditions)
    transform.log_prior = choose(condition.is_satisfied, transform.log_prior, -HUGE_VAL);
  return transform;
}

}  // namespace plume
