#include "model/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "model/density.hpp"

namespace plume {
namespace {

const std::map<std::string, Op>& get_builtin_functions() {
  static const std::map<std::string, Op> table = {
#define PLUME_ENTRY(name, accuracy) {#name, Op::name},
      // clang-format off
      PLUME_UNARY_CALLS(PLUME_ENTRY) PLUME_BINARY_FUNCTIONS(PLUME_ENTRY)
      {"abs", Op::fabs}, {"ln", Op::log}, {"gamma", Op::tgamma}, {"nearbyint", Op::rint},
      {"min", Op::minimum}, {"fmin", Op::minimum}, {"max", Op::maximum}, {"fmax", Op::maximum}
  // clang-format on
#undef PLUME_ENTRY
  };
  return table;
}

constexpr FamilyInfo data_families[] = {
    {Family::student_t, "student_t", 3, "student_t(df, mean, scale)"},
    {Family::poisson, "poisson", 1, "poisson(mean)"},
    {Family::negative_binomial, "negative_binomial", 2, "negative_binomial(mean, size)"}};

const FamilyInfo* find_family(const std::string& identifier) {
  const auto match = std::ranges::find(get_families(), identifier, &FamilyInfo::name);
  return match == get_families().end() ? nullptr : &*match;
}

std::vector<std::string> list_callable_names() {
  std::vector<std::string> names = {"if",        "not",         "sign",      "sum",
                                    "truncated", "diff",        "laplacian", "inverse_laplacian",
                                    "mean",      "random_field"};
  for (const auto& [name, op] : get_builtin_functions()) names.push_back(name);
  for (const FamilyInfo& family : get_families()) names.emplace_back(family.name);
  return names;
}

bool is_comparison(const std::string& symbol) {
  return symbol.find_first_of("<>=") != std::string::npos;
}

}  // namespace

Lowering::Lowering(Scope& scope, const Formula& formula, std::string subject, Bindings bindings)
    : scope_(scope),
      graph_(scope.get_graph()),
      formula_(formula),
      subject_(std::move(subject)),
      bindings_(std::move(bindings)) {}

void Lowering::throw_error(const Syntax& syntax, std::string_view message,
                           std::string_view hint) const {
  throw_input_error(compute_source_location(formula_, syntax.offset),
                    fmt::format("{} in {}{}", message, subject_, hint));
}

NodeId Lowering::lower_expression(const Syntax& syntax) {
  if (!scope_.consume_budget()) {
    throw_error(syntax, fmt::format("the problem exceeds the limit of {} operations",
                                    limits::max_operations));
  }
  switch (syntax.kind) {
    case Syntax::Kind::number:
      return graph_.make_constant(syntax.value);
    case Syntax::Kind::prefix: {
      const NodeId operand = lower_expression(syntax.children[0]);
      return syntax.text == "-" ? graph_.apply_op(Op::negate, operand) : operand;
    }
    case Syntax::Kind::call:
      return lower_call(syntax);
    case Syntax::Kind::chain:
      return lower_chain(syntax);
    default:
      return lower_name(syntax);
  }
}

double Lowering::evaluate_constant(const Syntax& syntax) {
  const Node node = graph_[lower_expression(syntax)];
  if (node.dependencies != 0) {
    throw_error(syntax, "a constant is required",
                ", but this depends on time, a state or an input that varies");
  }
  if (!std::isfinite(node.value)) throw_error(syntax, fmt::format("the value is {}", node.value));
  return node.value;
}

std::int64_t Lowering::evaluate_integer(const Syntax& syntax) {
  const double value = evaluate_constant(syntax);
  if (std::abs(value - std::round(value)) > 1e-9 || std::abs(value) > 1e9) {
    throw_error(syntax, "an integer of at most nine digits is required",
                fmt::format(", not {}", value));
  }
  return std::llround(value);
}

NodeId Lowering::lower_name(const Syntax& syntax) {
  const std::string& identifier = syntax.text;
  if (syntax.kind == Syntax::Kind::name) {
    if (wavenumber_ && identifier == "k") return *wavenumber_;
    for (auto binding = bindings_.rbegin(); binding != bindings_.rend(); ++binding) {
      if (binding->first == identifier)
        return graph_.make_constant(static_cast<double>(binding->second));
    }
  }
  if (scope_.is_declared(identifier)) {
    std::vector<std::int64_t> subscripts;
    for (const Syntax& child : syntax.children) subscripts.push_back(evaluate_integer(child));
    return scope_.resolve_name(syntax, subscripts, *this);
  }
  if (syntax.kind == Syntax::Kind::name) {
    if (identifier == "t") return scope_.get_time_node();
    if (identifier == "pi" || identifier == "π") return graph_.make_constant(std::numbers::pi);
    if (normalise_keyword(identifier) == "inf") return graph_.make_constant(INFINITY);
    if (scope_.find_index_range(identifier)) {
      throw_error(
          syntax, fmt::format("the index {} has no value", quote_text(identifier)),
          fmt::format(
              "; use it as a subscript of the name, as in \"x[{0}]\" = ..., or use sum({0}, ...)",
              identifier));
    }
  }
  std::vector<std::string> known_names = scope_.list_names();
  known_names.insert(known_names.end(), {"t", "pi"});
  throw_error(
      syntax, fmt::format("unknown name {}", quote_text(identifier)),
      identifier == "time" ? "; time is written t" : format_suggestion(identifier, known_names));
}

void Lowering::check_argument_count(const Syntax& call, std::size_t expected_count,
                                    std::string_view signature) const {
  if (call.children.size() == expected_count) return;
  throw_error(call, fmt::format("{} takes {} argument{}, but has {}", signature, expected_count,
                                expected_count == 1 ? "" : "s", call.children.size()));
}

NodeId Lowering::lower_call(const Syntax& syntax) {
  const std::string identifier = normalise_keyword(syntax.text);
  const std::vector<Syntax>& arguments = syntax.children;
  if (identifier == "truncated" ||
      (find_family(identifier) != nullptr && !scope_.is_declared(syntax.text) &&
       (identifier != "gamma" || arguments.size() != 1))) {
    throw_error(
        syntax,
        fmt::format("the distribution {} cannot be part of an expression", quote_text(identifier)),
        "; define it as a separate parameter and use its name");
  }
  if (scope_.is_declared(syntax.text)) {
    std::vector<std::int64_t> subscripts;
    for (const Syntax& child : syntax.subscripts) subscripts.push_back(evaluate_integer(child));
    if (const auto value = scope_.resolve_call(syntax, subscripts, *this)) return *value;
  } else if (!syntax.subscripts.empty()) {
    throw_error(syntax, fmt::format("unknown name {}", quote_text(syntax.text)),
                format_suggestion(syntax.text, scope_.list_names()));
  }
  if (scope_.is_declared(syntax.text) || syntax.text == "t" || syntax.text == "pi") {
    throw_error(
        syntax, fmt::format("{} is a value, not a function,", quote_text(syntax.text)),
        fmt::format("; to multiply, write {}*(...). Only a state can be delayed", syntax.text));
  }
  const NodeId zero = graph_.make_constant(0);
  if (identifier == "sum") return lower_sum(syntax);
  if (const auto match = lower_spatial_call(identifier, syntax)) return *match;
  if (identifier == "if") {
    check_argument_count(syntax, 3, "if(condition, then, otherwise)");
    const NodeId condition = lower_expression(arguments[0]);
    // The branch not taken may be out of range, as in if(i > 1, x[i - 1], 0).
    if (graph_[condition].dependencies == 0)
      return lower_expression(arguments[graph_[condition].value != 0 ? 1 : 2]);
    const NodeId if_true = lower_expression(arguments[1]);
    return graph_.apply_op(Op::select, condition, if_true, lower_expression(arguments[2]));
  }
  if (identifier == "not" || identifier == "sign") {
    check_argument_count(syntax, 1, identifier);
    const NodeId x = lower_expression(arguments[0]);
    if (identifier == "not") return graph_.apply_op(Op::equal, x, zero);
    const NodeId is_positive = graph_.apply_op(Op::less, zero, x);
    return graph_.apply_op(Op::subtract, is_positive, graph_.apply_op(Op::less, x, zero));
  }
  const auto match = get_builtin_functions().find(identifier);
  if (match == get_builtin_functions().end()) {
    std::vector<std::string> known_names = list_callable_names();
    std::ranges::copy(scope_.list_names(), std::back_inserter(known_names));
    throw_error(syntax, fmt::format("unknown function {}", quote_text(syntax.text)),
                format_suggestion(identifier, known_names));
  }
  const Op op = match->second;
  if ((op != Op::minimum && op != Op::maximum) || arguments.size() < 2) {
    check_argument_count(syntax, get_arity(op), identifier);
  }
  NodeId result = lower_expression(arguments[0]);
  if (get_arity(op) == 1) return graph_.apply_op(op, result);
  for (std::size_t i = 1; i < arguments.size(); ++i)
    result = graph_.apply_op(op, result, lower_expression(arguments[i]));
  return result;
}

std::optional<NodeId> Lowering::lower_spatial_call(const std::string& identifier,
                                                   const Syntax& syntax) {
  static const std::map<std::string, int> operations = {{"diff", first_axis_derivative},
                                                        {"laplacian", laplacian},
                                                        {"inverse_laplacian", inverse_laplacian},
                                                        {"mean", spatial_mean},
                                                        {"random_field", random_field}};
  const auto match = operations.find(identifier);
  if (match == operations.end()) return std::nullopt;
  Space* space = scope_.get_space();
  if (space == nullptr)
    throw_error(syntax, fmt::format("{} requires a [space] table, but is used", identifier));
  const std::vector<Syntax>& arguments = syntax.children;
  int operation = match->second;
  if (identifier != "diff") {
    check_argument_count(syntax, 1, identifier);
  } else {
    if (arguments.size() != 2) check_argument_count(syntax, 3, "diff(u, x, order)");
    const auto axis = std::ranges::find(space->axes, arguments[1].text, &Axis::name);
    if (axis == space->axes.end() || arguments[1].kind != Syntax::Kind::name)
      throw_error(arguments[1], fmt::format("diff's second argument {} is not an axis of [space]",
                                            quote_text(arguments[1].text)));
    const std::int64_t order = arguments.size() == 3 ? evaluate_integer(arguments[2]) : 1;
    if (order < 1 || order > 8)
      throw_error(arguments.back(),
                  fmt::format("the derivative order {} is not from 1 to 8", order));
    operation = (axis == space->axes.begin() ? first_axis_derivative : second_axis_derivative) +
                static_cast<int>(order);
  }
  if (operation == random_field) {
    if (space->random_field_count >= 64)
      throw_error(syntax, "there are more than 64 random fields");
    operation += space->random_field_count++;
    wavenumber_ = graph_.make_state(space->get_wavenumber_state());
  }
  const NodeId operand = lower_expression(arguments[0]);
  if (operation >= random_field) wavenumber_.reset();
  return graph_.make_spatial(operation, operand);
}

NodeId Lowering::lower_sum(const Syntax& syntax) {
  const std::vector<Syntax>& arguments = syntax.children;
  if ((arguments.size() != 2 && arguments.size() != 4) || arguments[0].kind != Syntax::Kind::name) {
    throw_error(syntax, "invalid arguments of sum",
                "; expected sum(j, term) or sum(j, first, last, term)");
  }
  const std::optional<Range> range =
      arguments.size() == 2 ? scope_.find_index_range(arguments[0].text)
                            : Range{evaluate_integer(arguments[1]), evaluate_integer(arguments[2])};
  if (!range) {
    throw_error(arguments[0], fmt::format("{} is not an index", quote_text(arguments[0].text)),
                "; add it to [indices], or write sum(j, first, last, term)");
  }
  std::vector<NodeId> terms;
  for (std::int64_t value = range->first; value <= range->last; ++value) {
    bindings_.emplace_back(arguments[0].text, value);
    terms.push_back(lower_expression(arguments.back()));
    bindings_.pop_back();
  }
  return graph_.build_sum(std::move(terms));
}

NodeId Lowering::lower_chain(const Syntax& syntax) {
  NodeId previous_operand = lower_expression(syntax.children[0]);
  NodeId result = previous_operand;
  for (std::size_t i = 1; i < syntax.children.size(); i += 2) {
    const std::string& symbol = syntax.children[i].text;
    const NodeId next_operand = lower_expression(syntax.children[i + 1]);
    // A chained comparison is a conjunction: 1 < t < 2 means 1 < t and t < 2.
    result = i > 1 && is_comparison(symbol)
                 ? lower_binary_operator(
                       "and", result, lower_binary_operator(symbol, previous_operand, next_operand))
                 : lower_binary_operator(symbol, result, next_operand);
    previous_operand = next_operand;
  }
  return result;
}

NodeId Lowering::lower_binary_operator(const std::string& symbol, NodeId a, NodeId b) {
  static const std::map<std::string, Op> binary_ops = {
      {"+", Op::add},    {"-", Op::subtract},    {"*", Op::multiply},
      {"/", Op::divide}, {"^", Op::pow},         {"**", Op::pow},
      {"<", Op::less},   {"<=", Op::less_equal}, {"==", Op::equal}};
  if (const auto match = binary_ops.find(symbol); match != binary_ops.end()) {
    return graph_.apply_op(match->second, a, b);
  }
  if (symbol[0] == '>') return graph_.apply_op(symbol == ">" ? Op::less : Op::less_equal, b, a);
  const NodeId zero = graph_.make_constant(0);
  const NodeId one = graph_.make_constant(1);
  if (symbol == "!=") return graph_.apply_op(Op::equal, graph_.apply_op(Op::equal, a, b), zero);
  const NodeId b_as_boolean = graph_.apply_op(Op::select, b, one, zero);
  if (symbol == "&&" || normalise_keyword(symbol) == "and")
    return graph_.apply_op(Op::select, a, b_as_boolean, zero);
  return graph_.apply_op(Op::select, a, one, b_as_boolean);
}

std::optional<Input> Lowering::lower_unchecked_distribution(const Syntax& syntax,
                                                            bool is_likelihood) {
  if (syntax.kind != Syntax::Kind::call || !syntax.subscripts.empty()) return std::nullopt;
  const std::string identifier = normalise_keyword(syntax.text);
  const std::vector<Syntax>& arguments = syntax.children;
  if (identifier == "truncated") {
    check_argument_count(syntax, 3, "truncated(distribution, lo, hi)");
    std::optional<Input> input = lower_unchecked_distribution(arguments[0], is_likelihood);
    if (!input) throw_error(arguments[0], "the first argument of truncated is not a distribution");
    input->arguments[2] =
        graph_.apply_op(Op::maximum, lower_expression(arguments[1]), input->arguments[2]);
    input->arguments[3] =
        graph_.apply_op(Op::minimum, lower_expression(arguments[2]), input->arguments[3]);
    return input;
  }
  const FamilyInfo* family = find_family(identifier);
  for (const FamilyInfo& candidate : data_families) {
    if (candidate.name != identifier || scope_.is_declared(syntax.text)) continue;
    if (!is_likelihood)
      throw_error(syntax, fmt::format("{} is for likelihoods only, but is used", identifier));
    family = &candidate;
  }
  if (family == nullptr) return std::nullopt;
  check_argument_count(syntax, family->argument_count, family->signature);
  Input input;
  input.family = family->family;
  input.third_argument = lower_expression(arguments.back());
  input.arguments = {lower_expression(arguments[0]),
                     lower_expression(arguments[arguments.size() > 1 ? 1 : 0]),
                     graph_.make_constant(-INFINITY), graph_.make_constant(INFINITY)};
  return input;
}

DistributionSpec Lowering::lower_likelihood(const Syntax& syntax) {
  const std::optional<Input> spec = lower_unchecked_distribution(syntax, /*is_likelihood=*/true);
  if (!spec) {
    std::vector<std::string> names;
    for (const auto& family_list : {get_families(), std::span<const FamilyInfo>(data_families)}) {
      for (const FamilyInfo& family : family_list) names.emplace_back(family.name);
    }
    throw_error(syntax, "a distribution such as normal(x, sigma) is required",
                format_suggestion_or_list(syntax.text, names));
  }
  if (spec->is_truncated(graph_) && !has_mass_formula(spec->family))
    throw_error(syntax,
                "only a normal, lognormal, uniform, loguniform or exponential distribution can be "
                "truncated",
                fmt::format("; got {}", quote_text(formula_.text)));
  return *spec;
}

std::optional<Input> Lowering::lower_distribution(const Syntax& syntax) {
  std::optional<Input> input = lower_unchecked_distribution(syntax);
  if (!input) return input;
  int dependencies = 0;
  for (const NodeId argument : input->arguments) dependencies |= graph_[argument].dependencies;
  if ((dependencies & (time_dependency | state_dependency)) != 0) {
    throw_error(syntax, "a distribution cannot depend on time or a state");
  }
  if (const std::optional<Distribution> distribution = input->get_constant_distribution(graph_)) {
    const std::string error_message = distribution->get_validation_error();
    if (!error_message.empty())
      throw_error(syntax, fmt::format("invalid distribution {}", quote_text(formula_.text)),
                  ": " + error_message);
  }
  return input;
}

}  // namespace plume
