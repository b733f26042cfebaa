#include "expression/enclosure.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace plume {
namespace {

// The largest change of an argument, or ratio of values, over a resolved step.
constexpr double exponent_scale = 3, sigmoid_scale = 2, phase_scale = 2.5;
constexpr double power_ratio = 20, denominator_drop_ratio = 2, denominator_ratio = 1000;
constexpr int max_resolved_degree = 6;

// The kind of feature that an operation can produce between two samples.
enum class FeatureKind : std::uint8_t {
  none,
  scale,
  phase,
  power,
  quotient,
  branch,
  isolated_kink,
  table
};

struct NodeInfo {
  bool is_varying = false, is_affine = false, has_unresolved_op = false, needs_range = false;
  bool reads_states = false;        // varying states only; a coordinate is a constant state leaf
  bool is_boolean = false;          // its value is 0 or 1
  bool has_shifted_square = false;  // as in (x - centre)^2
  std::uint64_t leaf_mask = 0;      // a bit for each state that it reads, modulo 63, and for time
  int degree = 0;                   // as a polynomial in its non-polynomial terms
  FeatureKind feature_kind = FeatureKind::none;
  const Curve* curve = nullptr;  // if the node is this curve's value at `operands[0]`
  std::array<NodeId, 3> operands{};
  int operand_count = 0;

  [[nodiscard]] std::span<const NodeId> get_operands() const {
    return std::span(operands).first(operand_count);
  }
};

struct NodeBounds {
  ControlPoints points;  // the first and last are the values at the ends of the step
  Interval range;
  Term unresolved_variation;
};

double get_argument_scale(Op op) {
  switch (op) {
    case Op::exp:
    case Op::exp2:
    case Op::expm1:
    case Op::sinh:
    case Op::cosh:
      return exponent_scale;
    case Op::tanh:
    case Op::erf:
    case Op::erfc:
    case Op::atan:
      return sigmoid_scale;
    default:
      return 0;
  }
}

bool is_rounding(Op op) { return op >= Op::floor && op <= Op::rint; }
bool is_comparison(Op op) { return op >= Op::less && op <= Op::equal; }
bool is_kink(Op op) { return op == Op::minimum || op == Op::maximum || op == Op::fdim; }
bool is_remainder(Op op) { return op == Op::fmod || op == Op::remainder; }
bool is_sum(Op op) {
  return op == Op::add || op == Op::subtract || op == Op::negate || op == Op::materialise;
}

Interval make_hull(const ControlPoints& points) {
  return make_hull(plume::make_hull(points[0], points[3]), plume::make_hull(points[1], points[2]));
}

// factor*variation, which is 0 where `variation` is 0, even if `factor` is not finite.
Term scale_variation(Term factor, Term variation) {
  return variation.is_equal_to(0) || factor.is_constant()
             ? multiply_simplified(variation, factor)
             : choose(variation, factor * variation, 0);
}

class EnclosureBuilder {
 public:
  EnclosureBuilder(Graph& graph, std::span<const NodeId> roots, const EnclosureOptions& options)
      : graph_(graph),
        roots_(roots),
        options_(options),
        node_order_(graph.find_reachable_nodes(roots)),
        infos_(graph.size()),
        sharpness_(get_term(graph.make_constant(0))) {}

  Enclosure build_enclosure() && {
    find_curves();
    for (const NodeId id : node_order_) classify_node(id);
    classify_branches();
    mark_ranges();
    for (const NodeId id : node_order_) {
      if (infos_[id].is_varying && (infos_[id].needs_range || infos_[id].has_unresolved_op))
        bound_node(id);
    }
    const bool has_unresolved_root =
        std::ranges::any_of(roots_, [&](NodeId id) { return infos_[id].has_unresolved_op; });
    for (const NodeId root : roots_) {
      if (options_.needs_ranges) result_.ranges.push_back(get_bounds(root).range);
      if (has_unresolved_root)
        result_.unresolved.push_back(get_bounds(root).unresolved_variation.id);
    }
    result_.sharpness = sharpness_.id;
    return std::move(result_);
  }

 private:
  [[nodiscard]] Term get_term(NodeId id) const { return {&graph_, id}; }

  [[nodiscard]] NodeBounds get_bounds(NodeId id) const {
    if (const auto entry = bounds_.find(id); entry != bounds_.end()) return entry->second;
    const Term value = get_term(id);
    return {{value, value, value, value}, {value, value}, value.make_constant(0)};
  }

  // Equal subexpressions share one node, so rebuilding a curve's value returns its existing id.
  void find_curves() {
    for (const NodeId id : node_order_) {
      const Node node = graph_[id];
      if (node.op != Op::piece) continue;
      for (const Curve& curve : options_.curves) {
        if (!curve.is_searched_by(node)) continue;
        const NodeId value = curve.build_value(graph_, node.operands[0]);
        if (value < std::ssize(infos_))
          infos_[value] = {.curve = &curve, .operands = node.operands, .operand_count = 1};
      }
    }
  }

  [[nodiscard]] FeatureKind find_feature_kind(const Node& node, const NodeInfo& info) const {
    const auto [a, b, c] = node.operands;
    const Op op = node.op;
    const bool is_breakpoint = options_.is_over_time && node.dependencies == time_dependency;
    if (info.curve != nullptr) return is_breakpoint ? FeatureKind::none : FeatureKind::table;
    if (get_argument_scale(op) > 0) return FeatureKind::scale;
    // A phase that depends on the states is checked by the defect, which costs less.
    if (op == Op::sin || op == Op::cos || op == Op::tan)
      return options_.is_over_time && info.reads_states ? FeatureKind::none : FeatureKind::phase;
    if (op == Op::multiply && info.degree > max_resolved_degree && infos_[a].is_varying &&
        infos_[b].is_varying)
      return FeatureKind::power;
    if (op == Op::pow) {
      const double exponent = graph_[b].dependencies == 0 ? graph_[b].value : -1;
      return exponent < 0 || exponent > max_resolved_degree ? FeatureKind::power
                                                            : FeatureKind::none;
    }
    // A linear denominator has no interior minimum, and in saturating kinetics no zero either.
    if (op == Op::divide && infos_[b].is_varying &&
        (!infos_[b].is_affine || !infos_[b].reads_states || !infos_[a].is_varying))
      return FeatureKind::quotient;
    const bool is_branch = is_rounding(op) || is_comparison(op) || is_kink(op) ||
                           is_remainder(op) || op == Op::fabs || op == Op::copysign;
    return is_branch && !is_breakpoint ? FeatureKind::branch : FeatureKind::none;
  }

  void classify_node(NodeId id) {
    const Node node = graph_[id];
    NodeInfo& info = infos_[id];
    if (node.op == Op::time || node.op == Op::state) {
      info.is_varying = options_.get_leaf_path(node).has_value();
      info.is_affine = info.is_varying && (node.op == Op::time || !options_.is_box);
      info.reads_states = info.is_varying && node.op == Op::state;
      info.degree = info.is_varying ? 1 : 0;
      info.leaf_mask = std::uint64_t{1} << (node.op == Op::time ? 63 : node.index % 63);
      return;
    }
    if (info.curve == nullptr) {
      info.operands = node.operands;
      info.operand_count = get_arity(node.op);
    }
    info.is_boolean =
        is_comparison(node.op) ||
        (node.op == Op::constant && (node.value == 0 || node.value == 1)) ||
        (node.op == Op::select && std::ranges::all_of(node.operands, [&](NodeId argument) {
           return infos_[argument].is_boolean;
         }));
    int varying_count = 0;
    bool are_operands_affine = true;
    for (const NodeId operand : info.get_operands()) {
      const NodeInfo& argument = infos_[operand];
      varying_count += argument.is_varying ? 1 : 0;
      are_operands_affine &= !argument.is_varying || argument.is_affine;
      info.has_unresolved_op |= argument.has_unresolved_op;
      info.reads_states |= argument.reads_states;
      info.leaf_mask |= argument.leaf_mask;
      info.has_shifted_square |= argument.has_shifted_square;
      info.degree = node.op == Op::multiply ? std::min(info.degree + argument.degree, 1000)
                                            : std::max(info.degree, argument.degree);
    }
    info.is_varying = varying_count > 0;
    if (!info.is_varying) return;
    const auto [a, b, c] = node.operands;
    const bool is_scaling = (node.op == Op::multiply && varying_count == 1) ||
                            (node.op == Op::divide && !infos_[b].is_varying);
    info.is_affine =
        info.curve == nullptr && are_operands_affine && (is_sum(node.op) || is_scaling);
    if (!is_sum(node.op) && !is_scaling && node.op != Op::multiply) info.degree = 1;
    info.has_shifted_square |= ((node.op == Op::multiply && a == b) || node.op == Op::pow) &&
                               infos_[a].is_affine && graph_[a].op != Op::state;
    if (node.op == Op::less && std::ranges::contains(options_.resolved_switches, id)) return;
    info.feature_kind = find_feature_kind(node, info);
    if (info.feature_kind == FeatureKind::none) return;
    info.has_unresolved_op = true;
    if (info.feature_kind == FeatureKind::branch) branches_.push_back(id);
    if (!info.reads_states && (node.dependencies & input_dependency) == 0) return;
    result_.has_member_features = true;
    result_.has_hidden_member_features |=
        info.feature_kind == FeatureKind::table ||
        (info.feature_kind == FeatureKind::quotient && infos_[b].has_shifted_square) ||
        (info.feature_kind == FeatureKind::power && info.has_shifted_square);
  }

  // A kink in a linear function of the states, as in v*abs(v), forms no pulse unless another switch
  // reads the same states. The step's error estimate detects the crossing.
  void classify_branches() {
    std::uint64_t seen_mask = 0;
    std::uint64_t repeated_mask = 0;
    for (const NodeId id : branches_) {
      repeated_mask |= seen_mask & infos_[id].leaf_mask;
      seen_mask |= infos_[id].leaf_mask;
    }
    for (const NodeId id : branches_) {
      NodeInfo& info = infos_[id];
      const Op op = graph_[id].op;
      const bool is_linear = std::ranges::all_of(info.get_operands(), [&](NodeId operand) {
        return !infos_[operand].is_varying || infos_[operand].is_affine;
      });
      if ((is_kink(op) || op == Op::fabs) && is_linear && info.reads_states &&
          options_.is_over_time && (info.leaf_mask & repeated_mask) == 0) {
        info.feature_kind = FeatureKind::isolated_kink;
      } else if (info.reads_states || (graph_[id].dependencies & input_dependency) != 0) {
        result_.has_hidden_member_features = true;
      }
    }
  }

  void mark_ranges() {
    for (const NodeId root : roots_) infos_[root].needs_range = options_.needs_ranges;
    for (auto id = node_order_.rbegin(); id != node_order_.rend(); ++id) {
      NodeInfo& info = infos_[*id];
      const Op op = graph_[*id].op;
      info.needs_range |=
          info.has_unresolved_op && (info.curve != nullptr || !(is_sum(op) || op == Op::spatial));
      if (!info.needs_range) continue;
      for (const NodeId operand : info.get_operands()) infos_[operand].needs_range = true;
    }
  }

  // The hull of control points is exact for an affine expression, where intervals overestimate.
  [[nodiscard]] Interval get_difference(NodeId a, NodeId b) const {
    const NodeBounds x = get_bounds(a);
    const NodeBounds y = get_bounds(b);
    if (!infos_[a].is_affine || !infos_[b].is_affine)
      return apply_to_intervals(Op::subtract, x.range, y.range);
    ControlPoints points = x.points;
    for (std::size_t i = 0; i < points.size(); ++i) points[i] = points[i] - y.points[i];
    return make_hull(points);
  }

  // The unresolved fraction of a node's range. NaN counts as 1.
  [[nodiscard]] static Term get_unresolved_fraction(const NodeBounds& bounds) {
    const Term variation = bounds.unresolved_variation;
    if (variation.is_equal_to(0)) return variation;
    return choose(variation,
                  minimum(variation.make_constant(1), variation / bounds.range.get_width()), 0);
  }

  [[nodiscard]] ControlPoints map_points(NodeId id) const {
    const Node node = graph_[id];
    const NodeInfo& info = infos_[id];
    ControlPoints points = get_bounds(id).points;
    // A spatial operation is evaluated at the end of the step only.
    if (node.op == Op::spatial) return points;
    for (std::size_t i = 0; i < points.size(); i += info.is_affine ? 1 : 3) {
      std::array<NodeId, 3> operands{};
      for (int k = 0; k < info.operand_count; ++k)
        operands[k] = get_bounds(info.operands[k]).points[i].id;
      points[i].id = info.curve != nullptr ? info.curve->build_value(graph_, operands[0])
                                           : graph_.clone_with_operands(node, operands);
    }
    return points;
  }

  // 1 where the operation itself is unresolved.
  Term build_unresolved_flag(NodeId id, const Interval& range) {
    const Node node = graph_[id];
    const auto [a, b, c] = node.operands;
    const Interval x = get_bounds(a).range;
    const auto straddles_zero = [](const Interval& interval) {
      return (interval.low < 0) * (0 < interval.high);
    };
    switch (infos_[id].feature_kind) {
      case FeatureKind::scale:
        sharpness_ = maximum(sharpness_, x.get_width() * (1 / get_argument_scale(node.op)));
        return get_argument_scale(node.op) < x.get_width();
      case FeatureKind::phase:
        return node.op == Op::tan ? 1 - is_finite(range.get_width()) : phase_scale < x.get_width();
      case FeatureKind::power:
        return power_ratio * range.get_mignitude() < range.get_magnitude();
      case FeatureKind::isolated_kink: {
        const auto get_argument = [&](int end) {
          const Term first_operand = get_bounds(a).points[end];
          return node.op == Op::fabs ? first_operand : first_operand - get_bounds(b).points[end];
        };
        return straddles_zero(node.op == Op::fabs ? x : get_difference(a, b)) *
               (0 < get_argument(0) * get_argument(3));
      }
      case FeatureKind::branch:
        if (is_kink(node.op)) return straddles_zero(get_difference(a, b));
        if (node.op == Op::fabs) return straddles_zero(x);
        if (node.op == Op::copysign)
          return maximum(straddles_zero(x), straddles_zero(get_bounds(b).range));
        if (is_remainder(node.op))
          return 0.9 * get_bounds(b).range.get_magnitude() < range.get_width();
        return x.low.make_constant(1);  // the width is 0 unless the switch can change
      default:
        return x.low.make_constant(0);
    }
  }

  // Where a denominator changes sign, or changes by more than a factor of 2 with no interior
  // minimum, the singularity may be removable, as in x/expm1(x). The range is then that of the
  // quotient's endpoint values, except at a pole: a sign change where the numerator excludes 0.
  void bound_quotient(NodeId id, NodeBounds& bounds) const {
    const auto [a, b, c] = graph_[id].operands;
    const NodeBounds numerator = get_bounds(a);
    const NodeBounds denominator = get_bounds(b);
    const Term start_denominator = denominator.points[0];
    const Term end_denominator = denominator.points[3];
    const Interval endpoint_range =
        plume::make_hull(start_denominator.apply_op(Op::fabs), end_denominator.apply_op(Op::fabs));
    const Term crosses_zero =
        plume::make_hull(start_denominator, end_denominator).get_mignitude() <= 0;
    const Term is_pole = crosses_zero * (0 < numerator.range.get_mignitude());
    Term is_unresolved = start_denominator.make_constant(0);
    if (infos_[id].feature_kind == FeatureKind::quotient) {
      const Term has_peak =
          infos_[b].is_affine
              ? start_denominator.make_constant(0)
              : maximum(
                    denominator_drop_ratio * denominator.range.get_mignitude() < endpoint_range.low,
                    denominator_ratio * endpoint_range.low < endpoint_range.high);
      is_unresolved = choose(crosses_zero, is_pole, has_peak);
    }
    const Term fraction = maximum(is_unresolved, get_unresolved_fraction(denominator));
    const Term is_steep = (2 * endpoint_range.low < endpoint_range.high) *
                          (endpoint_range.low <= denominator.range.get_mignitude());
    const Term uses_endpoints = choose(
        crosses_zero, 1 - is_pole, choose(fraction, start_denominator.make_constant(0), is_steep));
    const Term inherited_variation = scale_variation(
        1 / choose(uses_endpoints, endpoint_range.low, denominator.range.get_mignitude()),
        numerator.unresolved_variation);
    const Interval sampled_range = plume::make_hull(bounds.points[0], bounds.points[3]);
    bounds.range =
        choose(uses_endpoints,
               {sampled_range.low - inherited_variation, sampled_range.high + inherited_variation},
               apply_to_intervals(Op::divide, numerator.range, denominator.range));
    bounds.unresolved_variation =
        add_simplified(inherited_variation, scale_variation(bounds.range.get_width(), fraction));
  }

  void bound_select_op(NodeId id, NodeBounds& bounds) const {
    const auto [a, b, c] = graph_[id].operands;
    const Interval condition = get_bounds(a).range;
    const NodeBounds if_true = get_bounds(b);
    const NodeBounds if_false = get_bounds(c);
    if (infos_[id].is_boolean) {
      const auto select_bound = [](Term true_weight, Term true_bound, Term false_weight,
                                   Term false_bound) {
        const Term true_product = multiply_simplified(true_weight, true_bound);
        if (false_bound.is_equal_to(0)) return true_product;
        return maximum(true_product, true_bound.is_equal_to(1)
                                         ? false_bound
                                         : multiply_simplified(1 - false_weight, false_bound));
      };
      bounds.range = {
          select_bound(condition.low, if_true.range.low, condition.high, if_false.range.low),
          select_bound(condition.high, if_true.range.high, condition.low, if_false.range.high)};
      if (infos_[id].has_unresolved_op) bounds.unresolved_variation = bounds.range.get_width();
      return;
    }
    const Term is_true = infos_[a].is_boolean ? condition.low : 0 < condition.get_mignitude();
    const Term is_false =
        infos_[a].is_boolean ? 1 - condition.high : condition.get_magnitude() <= 0;
    Interval branch_hull = plume::make_hull(if_true.range, if_false.range);
    // A branch may be singular where it is not taken.
    if (infos_[b].is_varying || infos_[c].is_varying) {
      branch_hull = choose(is_finite(branch_hull.get_width()), branch_hull,
                           plume::make_hull(bounds.points[0], bounds.points[3]));
    }
    bounds.range = choose(is_true, if_true.range, choose(is_false, if_false.range, branch_hull));
    if (infos_[id].has_unresolved_op) {
      bounds.unresolved_variation =
          choose(is_true, if_true.unresolved_variation,
                 choose(is_false, if_false.unresolved_variation, branch_hull.get_width()));
    }
  }

  void bound_function(NodeId id, NodeBounds& bounds) {
    const Node node = graph_[id];
    const NodeInfo& info = infos_[id];
    const NodeBounds x = get_bounds(info.operands[0]);
    const NodeBounds y = info.operand_count > 1 ? get_bounds(info.operands[1]) : x;
    Term excursion_bound = x.unresolved_variation.make_constant(0);
    if (info.curve != nullptr) {
      std::tie(bounds.range, excursion_bound) = info.curve->enclose_range(x.range);
    } else if (node.op == Op::piece) {
      bounds.range = {get_term(graph_.make_piece(node.index, x.range.low.id)),
                      get_term(graph_.make_piece(node.index, x.range.high.id))};
    } else if (is_comparison(node.op)) {
      bounds.range = compare_with_zero(node.op, get_difference(node.operands[0], node.operands[1]));
    } else if (node.op == Op::multiply && node.operands[0] == node.operands[1]) {
      bounds.range = square_interval(x.range);
    } else {
      bounds.range = apply_to_intervals(node.op, x.range, y.range);
    }
    if (!info.has_unresolved_op) return;
    const Term width = bounds.range.get_width();
    Term inherited_variation = add_simplified(
        x.unresolved_variation,
        info.operand_count > 1 ? y.unresolved_variation : x.unresolved_variation.make_constant(0));
    if (info.curve == nullptr && node.op == Op::multiply) {
      inherited_variation =
          add_simplified(scale_variation(x.range.get_magnitude(), y.unresolved_variation),
                         scale_variation(y.range.get_magnitude(), x.unresolved_variation));
    } else if (info.curve == nullptr && node.op == Op::divide) {
      inherited_variation = scale_variation(1 / y.range.get_magnitude(), x.unresolved_variation);
    } else if (info.curve != nullptr || !is_sum(node.op)) {
      inherited_variation =
          scale_variation(width, maximum(get_unresolved_fraction(x), get_unresolved_fraction(y)));
    }
    bounds.unresolved_variation =
        info.feature_kind == FeatureKind::table
            ? add_simplified(excursion_bound, inherited_variation)
            : choose(build_unresolved_flag(id, bounds.range), width, inherited_variation);
  }

  void bound_node(NodeId id) {
    const Node node = graph_[id];
    const NodeInfo& info = infos_[id];
    NodeBounds bounds = get_bounds(id);
    if (!info.needs_range || node.op == Op::spatial) {
      for (const NodeId operand : info.get_operands())
        bounds.unresolved_variation =
            add_simplified(bounds.unresolved_variation, get_bounds(operand).unresolved_variation);
    } else {
      bounds.points =
          info.operand_count == 0 ? options_.get_leaf_path(node).value() : map_points(id);
      if (info.operand_count == 0 && !info.is_affine) {
        bounds.range = {bounds.points[0], bounds.points[3]};
      } else if (info.is_affine) {
        // An affine node that reads no state is linear in time.
        bounds.range = (node.dependencies & state_dependency) == 0
                           ? plume::make_hull(bounds.points[0], bounds.points[3])
                           : make_hull(bounds.points);
      } else if (info.curve == nullptr && node.op == Op::select) {
        bound_select_op(id, bounds);
      } else if (node.op == Op::divide && infos_[node.operands[1]].is_varying) {
        bound_quotient(id, bounds);
      } else {
        bound_function(id, bounds);
      }
    }
    bounds_.emplace(id, bounds);
  }

  Graph& graph_;
  std::span<const NodeId> roots_;
  const EnclosureOptions& options_;
  std::vector<NodeId> node_order_, branches_;
  std::vector<NodeInfo> infos_;
  std::unordered_map<NodeId, NodeBounds> bounds_;
  Term sharpness_;
  Enclosure result_;
};

}  // namespace

// Computed from differences, so that constant samples give four exactly equal points.
ControlPoints fit_control_points(const std::array<Term, 4>& samples) {
  const auto fit_point = [](Term end, Term near_sample, Term far_sample, Term other_end) {
    return end +
           (3 * (near_sample - end) - 1.5 * (far_sample - end) + (1.0 / 3) * (other_end - end));
  };
  return {samples[0], fit_point(samples[0], samples[1], samples[2], samples[3]),
          fit_point(samples[3], samples[2], samples[1], samples[0]), samples[3]};
}

ControlPoints make_linear_control_points(Term start_value, Term end_value) {
  const Term point_spacing = (end_value - start_value) * (1.0 / 3);
  return {start_value, start_value + point_spacing, end_value - point_spacing, end_value};
}

Enclosure compute_enclosure(Graph& graph, std::span<const NodeId> roots,
                            const EnclosureOptions& options) {
  return EnclosureBuilder(graph, roots, options).build_enclosure();
}

}  // namespace plume
