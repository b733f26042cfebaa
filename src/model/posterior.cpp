// The log prior and the log likelihood, as nodes.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expression/interpreter.hpp"
#include "model/density.hpp"
#include "model/observation_model.hpp"

namespace plume {
namespace {

void add_priors(Model& model) {
  Graph& graph = model.graph;
  ObservationModel& observations = model.observations;
  if (model.inputs.specs.empty())
    throw_input_error(
        {},
        "there are no unknowns; assign a prior distribution to a parameter or an initial "
        "value");
  if (std::ssize(model.inputs.specs) > limits::max_unknowns)
    throw_input_error({}, fmt::format("there are {} unknowns, and the limit is {}",
                                      model.inputs.specs.size(), limits::max_unknowns));
  std::vector<NodeId> log_priors;
  for (const Input& input : model.inputs.specs) {
    const auto index = static_cast<int>(log_priors.size());
    const std::optional<Distribution> constant_prior = input.get_constant_distribution(graph);
    if (constant_prior && !std::isnan(constant_prior->get_point_value()))
      throw_input_error(
          input.location,
          fmt::format("the prior of {} has zero width; specify a constant instead", input.name));
    if (!constant_prior && input.is_truncated(graph) && !has_mass_formula(input.family))
      throw_input_error(input.location,
                        fmt::format("a truncated gamma, beta or chi_square prior cannot depend on "
                                    "other unknowns, but the prior of {} does",
                                    input.name));
    const Term unconstrained_value{&graph, graph.make_state(index)};
    const Term parameter{&graph, graph.make_input(index)};
    const ParameterTransform transform =
        build_parameter_transform(graph, input, unconstrained_value, parameter);
    const std::vector<NodeId> value_and_log_prior =
        graph.rewrite_nodes(std::array{transform.value.id, transform.log_prior.id}, [&](NodeId id) {
          return graph[id].op == Op::input ? observations.constrained_nodes[graph[id].index] : id;
        });
    observations.constrained_nodes.push_back(value_and_log_prior[0]);
    log_priors.push_back(value_and_log_prior[1]);
    observations.unconstrained_nodes.push_back(transform.inverse.id);
  }
  observations.constrained_nodes.push_back(graph.build_sum(log_priors));
}

// Builds the per-row likelihood. In its nodes, the time node is the row index.
class LikelihoodBuilder {
 public:
  LikelihoodBuilder(Model& model, const std::vector<NodeId>& extended_states)
      : model_(model),
        graph_(model.graph),
        observations_(model.observations),
        extended_states_(extended_states),
        time_(add_row_column(observations_.times)) {
    for (const ObservationModel::Column& column : observations_.columns)
      columns_.push_back(add_row_column(column.values));
  }

  void add_likelihood() {
    std::vector<NodeId> terms;
    std::vector<NodeId> normal_moments;
    for (LikelihoodTerm& term : observations_.terms) {
      const std::vector<double>& values = observations_.columns[term.column_index].values;
      std::vector<double> presence_flags;
      for (const double value : values) presence_flags.push_back(std::isnan(value) ? 0 : 1);
      const Term is_present = std::ranges::min(presence_flags) == 1
                                  ? time_.make_constant(1)
                                  : add_row_column(presence_flags);
      bind_rows(term);
      Density term_density = build_density(graph_, term.distribution, columns_[term.column_index]);
      const Density base_density = term_density;
      if (term.discrepancy) term_density = apply_kalman_filter(term, term_density, is_present);
      term_density.log_density =
          guard_density(term_density.log_density, base_density.value_conditions, term,
                        /*is_value_condition=*/true);
      term_density.log_density =
          guard_density(term_density.log_density, base_density.argument_conditions, term,
                        /*is_value_condition=*/false);
      terms.push_back(choose(is_present, term_density.log_density, 0).id);
      normal_moments.insert(normal_moments.end(),
                            {choose(is_present, term_density.mean, 0).id,
                             choose(is_present, term_density.sd, HUGE_VAL).id});
    }
    std::vector<NodeId> roots = {graph_.build_sum(terms)};
    roots.insert(roots.end(), carried_nodes_.begin(), carried_nodes_.end());
    roots.insert(roots.end(), normal_moments.begin(), normal_moments.end());
    observations_.carried_count = static_cast<int>(carried_nodes_.size());
    observations_.row_likelihood = precompute_row_terms(roots);
  }

 private:
  Term add_row_column(std::span<const double> values) {
    return {&graph_,
            graph_.make_entry(graph_.add_column(values), graph_.make_time(), /*is_partial=*/false)};
  }

  std::vector<double> evaluate_per_row(NodeId id) const {
    Interpreter interpreter(graph_, {&id, 1});
    std::vector<double> values;
    for (std::size_t row = 0; row < observations_.times.size(); ++row) {
      interpreter.evaluate_roots(static_cast<double>(row), {}, {});
      values.push_back(interpreter[0][0]);
    }
    return values;
  }

  void bind_rows(LikelihoodTerm& term) {
    DistributionSpec& spec = term.distribution;
    const std::vector<NodeId> arguments = {spec.arguments[0], spec.arguments[1], spec.arguments[2],
                                           spec.arguments[3], spec.third_argument};
    const std::vector<double>& values = observations_.columns[term.column_index].values;
    const std::vector<NodeId> bound_arguments = graph_.rewrite_nodes(arguments, [&](NodeId id) {
      const Node node = graph_[id];
      if (node.op != Op::state) return node.op == Op::time ? time_.id : id;
      if (node.index < ObservationModel::first_column_state)
        return bind_row_time(extended_states_[node.index]);
      const ObservationModel::Column& required_column =
          observations_.columns[node.index - ObservationModel::first_column_state];
      for (std::size_t row = 0; row < values.size(); ++row) {
        if (std::isnan(required_column.values[row]) && !std::isnan(values[row]))
          throw_input_error(
              observations_.row_locations[row],
              fmt::format("{} has no value in this row, but the likelihood of {} requires one",
                          quote_text(required_column.name), quote_text(term.name)));
      }
      return columns_[node.index - ObservationModel::first_column_state].id;
    });
    spec.arguments = {bound_arguments[0], bound_arguments[1], bound_arguments[2],
                      bound_arguments[3]};
    spec.third_argument = bound_arguments[4];
  }

  NodeId bind_row_time(NodeId root) {
    return graph_
        .rewrite_nodes({&root, 1},
                       [&](NodeId id) { return graph_[id].op == Op::time ? time_.id : id; })
        .front();
  }

  // Throws InputError if one of `conditions` depends only on the data and is false in an observed
  // row. The others make the returned log density -inf where they are false.
  Term guard_density(Term log_density, const std::vector<Density::Condition>& conditions,
                     const LikelihoodTerm& term, bool is_value_condition) {
    const std::vector<double>& values = observations_.columns[term.column_index].values;
    for (const auto& [predicate, error_message] : conditions) {
      if ((graph_[predicate.id].dependencies & ~time_dependency) != 0) {
        log_density = choose(predicate, log_density, -HUGE_VAL);
        continue;
      }
      const std::vector<double> predicate_values = evaluate_per_row(predicate.id);
      for (std::size_t row = 0; row < values.size(); ++row) {
        if (std::isnan(values[row]) || predicate_values[row] != 0) continue;
        const std::string location_text =
            fmt::format("{}:{}", term.location.source, term.location.line);
        throw_input_error(
            predicate.is_constant() ? term.location : observations_.row_locations[row],
            is_value_condition
                ? fmt::format("{} in the column {} is impossible under its likelihood ({}): it {}",
                              values[row], quote_text(term.name), location_text, error_message)
                : fmt::format("{} in the likelihood of {} ({})", error_message,
                              quote_text(term.name), location_text));
      }
    }
    return log_density;
  }

  // Marginalises a Matern 3/2 process from the residuals with a Kalman filter. The filter state is
  // the mean of the process and of its scaled slope, and their covariance minus sd^2 * I.
  Density apply_kalman_filter(const LikelihoodTerm& term, const Density& base_density,
                              Term is_present) {
    std::vector<double> time_steps = {0};
    for (std::size_t row = 1; row < observations_.times.size(); ++row)
      time_steps.push_back(std::abs(observations_.times[row] - observations_.times[row - 1]));
    const auto get_carried_state = [&, first_carried_index =
                                           model_.get_extended_state_count() +
                                           static_cast<int>(carried_nodes_.size())](int i) {
      return Term{&graph_, graph_.make_state(first_carried_index + i)};
    };
    const Term sd{&graph_, term.discrepancy->first};
    const Term x =
        add_row_column(time_steps) * (std::sqrt(3.0) / Term{&graph_, term.discrepancy->second});
    const Term decay = exp(-x);
    const auto apply_transition = [&](Term a, Term b) {
      return std::pair(decay * ((1 + x) * a + x * b), decay * ((1 - x) * b - x * a));
    };
    const auto [mean, slope] = apply_transition(get_carried_state(0), get_carried_state(1));
    const auto [left_top, left_bottom] =
        apply_transition(get_carried_state(2), get_carried_state(3));
    const auto [right_top, right_bottom] =
        apply_transition(get_carried_state(3), get_carried_state(4));
    const auto [value_excess_variance, covariance] = apply_transition(left_top, right_top);
    const Term slope_excess_variance = apply_transition(left_bottom, right_bottom).second;

    const Term variance = value_excess_variance + sd * sd;
    const Term innovation_variance = variance + base_density.sd * base_density.sd;
    const Term value = columns_[term.column_index];
    const Term innovation =
        choose(is_present,
               (term.distribution.family == Family::normal ? value : log(value)) -
                   base_density.mean - mean,
               0);
    const Term precision = choose(is_present, 1 / innovation_variance, 0);
    for (const Term updated_state :
         {mean + variance * precision * innovation, slope + covariance * precision * innovation,
          value_excess_variance - variance * variance * precision,
          covariance - variance * covariance * precision,
          slope_excess_variance - covariance * covariance * precision})
      carried_nodes_.push_back(updated_state.id);
    DistributionSpec spec = term.distribution;
    spec.arguments[0] = (base_density.mean + mean).id;
    spec.arguments[1] = sqrt(innovation_variance).id;
    return build_density(graph_, spec, value);
  }

  // Returns `roots` with each data-only subexpression replaced by a precomputed column.
  std::vector<NodeId> precompute_row_terms(const std::vector<NodeId>& roots) {
    std::map<NodeId, NodeId> columns;
    for (const NodeId id : graph_.find_reachable_nodes(roots)) {
      const Node node = graph_[id];
      for (const NodeId operand : node.get_operands()) {
        const bool is_derived = graph_[operand].dependencies == time_dependency &&
                                (graph_[operand].op != Op::entry || graph_[operand].is_partial);
        if (node.dependencies != time_dependency && is_derived && !columns.contains(operand))
          columns[operand] = add_row_column(evaluate_per_row(operand)).id;
      }
    }
    return graph_.rewrite_nodes(
        roots, [&](NodeId id) { return columns.contains(id) ? columns.at(id) : id; });
  }

  Model& model_;
  Graph& graph_;
  ObservationModel& observations_;
  const std::vector<NodeId>& extended_states_;
  Term time_;
  std::vector<Term> columns_;
  std::vector<NodeId> carried_nodes_;
};

}  // namespace

void add_posterior(Model& model, const std::vector<NodeId>& extended_states) {
  add_priors(model);
  LikelihoodBuilder(model, extended_states).add_likelihood();
}

}  // namespace plume
