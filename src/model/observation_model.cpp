#include "model/observation_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "model/density.hpp"
#include "model/problem_tables.hpp"

namespace plume {
namespace {

class ObservationReader {
 public:
  ObservationReader(const Problem& problem, Resolver& resolver, Model& model)
      : problem_(problem), resolver_(resolver), model_(model), observations_(model.observations) {}

  void read_observations() {
    if (problem_.likelihood.empty() != problem_.data.file.empty())
      throw_input_error(
          {problem_.source},
          fmt::format("[data] and [likelihood] are both required, but {} is missing",
                      problem_.likelihood.empty() ? "[likelihood]" : "the file in [data]"));
    if (!problem_.likelihood.empty()) read_data();
    for (const Entry& entry : problem_.boundary) {
      if (!model_.pde) read_boundary_condition(entry);
    }
    if (observations_.terms.empty())
      throw_input_error({problem_.source},
                        "there are no observations; add [data] and [likelihood], or conditions in "
                        "[boundary]");
    for (const Discrepancy& discrepancy : problem_.discrepancies) read_discrepancy(discrepancy);
    sort_rows();
    if (model_.pde) add_stencils(*model_.pde);
  }

 private:
  void add_row(double time, const SourceLocation& location) {
    const auto [min_time, max_time] = std::minmax(model_.start, model_.end);
    const double tolerance = 1e-12 * model_.get_max_time();
    if (time < min_time - tolerance || time > max_time + tolerance)
      throw_input_error(location, fmt::format("the time {} is outside time.span [{}, {}]", time,
                                              model_.start, model_.end));
    observations_.times.push_back(std::clamp(time, min_time, max_time));
    observations_.row_locations.push_back(location);
  }

  // Returns the index of `table_column` in observations_.columns, adding it on first use.
  std::size_t register_column(std::size_t table_column) {
    const auto [entry, is_new] =
        column_indices_.try_emplace(table_column, observations_.columns.size());
    if (is_new) {
      observations_.columns.push_back(
          {table_->get_names()[table_column],
           table_column == time_column_
               ? observations_.times
               : table_->parse_numbers(table_column, Table::MissingValuePolicy::as_nan)});
    }
    return entry->second;
  }

  void read_data() {
    const Table& table = table_.emplace(open_data_table(problem_));
    if (table.get_row_count() > limits::max_data_rows)
      throw_input_error(table.get_header_location(),
                        fmt::format("the data table has more than {} rows: {}",
                                    limits::max_data_rows, table.get_row_count()));
    time_column_ = table.find_time_column(problem_.data.time_column);
    const std::vector<double> times =
        table.parse_times(time_column_, model_.output.origin, model_.get_max_time());
    for (std::int64_t row = 0; row < table.get_row_count(); ++row)
      add_row(times[row], table.get_row_location(row));
    if (model_.pde) read_coordinates(*model_.pde, table);
    resolver_.set_column_scope(table.get_names(), [&](std::size_t index) {
      return model_.graph.make_state(
          ObservationModel::first_column_state +
          static_cast<int>(register_column(table.find_column({table.get_names()[index], {}}))));
    });
    for (const Entry& entry : problem_.likelihood) {
      const std::string subject = "the likelihood of " + quote_text(entry.name);
      Lowering lowering(resolver_, entry.formula, subject);
      DistributionSpec spec = lowering.lower_likelihood(parse_formula(entry.formula, subject));
      if (model_.pde) bind_spatial_variables(*model_.pde, spec, entry);
      const std::size_t column_index =
          register_column(table.find_column({entry.name, entry.location}));
      const ObservationModel::Column& data_column = observations_.columns[column_index];
      if (std::ranges::count(observations_.terms, column_index, &LikelihoodTerm::column_index) > 0)
        throw_input_error(entry.location, fmt::format("the column {} has two likelihoods",
                                                      quote_text(data_column.name)));
      if (std::ranges::all_of(data_column.values, [](double value) { return std::isnan(value); }))
        throw_input_error(table.get_header_location(),
                          fmt::format("the column {} has no values", quote_text(data_column.name)));
      observations_.terms.push_back({entry.name, entry.formula.location, column_index, spec});
    }
    resolver_.set_column_scope({}, {});
    for (const Entry& entry : problem_.likelihood)
      reject_shadowed_columns(parse_formula(entry.formula, entry.name), entry);
  }

  // A declared name shadows a data column. That is intended for a state and its observations, but
  // is ambiguous for a parameter or a time-invariant definition and a column that no likelihood
  // reads.
  void reject_shadowed_columns(const Syntax& syntax, const Entry& entry) {
    for (const Syntax& child : syntax.children) reject_shadowed_columns(child, entry);
    if (syntax.kind != Syntax::Kind::name) return;
    const std::optional<std::size_t> index = find_name(table_->get_names(), syntax.text);
    if (!index || *index == time_column_ || column_indices_.contains(*index)) return;
    for (const Role role : {Role::parameter, Role::definition}) {
      Symbol* symbol = resolver_.find_symbol(role, syntax.text);
      if (symbol == nullptr || (model_.graph[resolver_.resolve_element(*symbol, 0)].dependencies &
                                (time_dependency | state_dependency)) != 0)
        continue;
      const SourceLocation& declaration = symbol->clauses.front().entry->location;
      throw_input_error(compute_source_location(entry.formula, syntax.offset),
                        fmt::format("{} in the likelihood of {} is ambiguous between the {} on "
                                    "line {} and the column {} of {}; rename one of them",
                                    quote_text(syntax.text), quote_text(entry.name),
                                    role == Role::parameter ? "parameter" : "definition",
                                    declaration.line, quote_text(table_->get_names()[*index]),
                                    table_->get_header_location().source));
    }
  }

  void read_coordinates(const Space& space, const Table& table) {
    if (space.random_field_count > 0)
      throw_input_error(
          {problem_.source},
          fmt::format("a random field cannot be inferred; the problem has {} random_field call(s)",
                      space.random_field_count));
    for (std::size_t axis = 0; axis < space.axes.size(); ++axis) {
      const std::size_t table_column =
          table.find_column({space.axes[axis].name, problem_.space[axis].location});
      const std::vector<double> coordinates =
          table.parse_numbers(table_column, Table::MissingValuePolicy::reject);
      const double start = space.axes[axis].coordinates.front();
      for (std::int64_t row = 0; row < table.get_row_count(); ++row) {
        if (std::abs((coordinates[row] - start) / space.lengths[axis] - 0.5) > 0.5 + 1e-6)
          throw_input_error(
              table.get_row_location(row),
              fmt::format("{} = {} is outside the span [{}, {}]", space.axes[axis].name,
                          coordinates[row], start, start + space.lengths[axis]));
      }
      register_column(table_column);
    }
  }

  // Rewrites the arguments of `spec` to read fields and outputs at the coordinates of each row.
  void bind_spatial_variables(const Space& space, DistributionSpec& spec, const Entry& entry) {
    Graph& graph = model_.graph;
    for (NodeId* argument : {&spec.arguments[0], &spec.arguments[1], &spec.arguments[2],
                             &spec.arguments[3], &spec.third_argument}) {
      *argument =
          graph
              .rewrite_nodes(
                  {argument, 1},
                  [&](NodeId id) {
                    const Node node = graph[id];
                    if (node.op == Op::state && node.index < ObservationModel::first_column_state)
                      return node.index < space.field_count
                                 ? id
                                 : graph.make_state(ObservationModel::first_column_state +
                                                    node.index - space.field_count);
                    const auto variable = std::ranges::find(space.variable_nodes, id);
                    const auto is_spatial = [&](NodeId node_id) {
                      return graph[node_id].op == Op::spatial;
                    };
                    const bool is_derived =
                        variable != space.variable_nodes.end() &&
                        std::ranges::any_of(graph.find_reachable_nodes({&id, 1}), is_spatial);
                    return is_derived ? graph.make_state(static_cast<int>(
                                            variable - space.variable_nodes.begin()))
                                      : id;
                  })
              .front();
      for (const NodeId id : graph.find_reachable_nodes({argument, 1})) {
        if (graph[id].op == Op::spatial)
          throw_input_error(
              entry.formula.location,
              fmt::format("the likelihood of {} cannot take derivatives or means over space; "
                          "define an output for the expression and use its name",
                          quote_text(entry.name)));
      }
    }
  }

  void add_stencils(Space& space) {
    std::vector<std::vector<std::pair<int, double>>> stencils;
    for (std::size_t row = 0; row < observations_.times.size(); ++row) {
      stencils.push_back(space.compute_stencil(
          std::array{observations_.columns[0].values[row],
                     observations_.columns[space.axes.size() - 1].values[row]}));
      space.lattice.stencil_size =
          std::max(space.lattice.stencil_size, static_cast<int>(stencils.back().size()));
    }
    std::vector<double> stencil_table;
    for (auto& stencil : stencils) {
      stencil.resize(space.lattice.stencil_size, {stencil.front().first, 0});
      for (const auto& [point, weight] : stencil)
        stencil_table.insert(stencil_table.end(), {1.0 * point, weight});
    }
    space.lattice.stencils_offset = model_.graph.add_column(stencil_table);
  }

  // Adds the boundary condition as a separate row, whose residual has the observed value 0.
  void read_boundary_condition(const Entry& entry) {
    const std::string subject = "the boundary condition " + quote_text(entry.name);
    const Formula key{entry.name, entry.location};
    Syntax left_side = parse_formula(key, subject);
    if (left_side.kind != Syntax::Kind::call || left_side.children.size() != 1)
      throw_input_error(
          entry.location,
          subject + " must name a state or a definition at a fixed time, such as \"u(1)\" = 0.5");
    Lowering lowering(resolver_, key, subject);
    add_row(lowering.evaluate_constant(left_side.children[0]), entry.location);
    left_side.kind = left_side.subscripts.empty() ? Syntax::Kind::name : Syntax::Kind::subscript;
    left_side.children = std::move(left_side.subscripts);
    Graph& graph = model_.graph;
    const NodeId residual = graph.apply_op(Op::subtract, lowering.lower_expression(left_side),
                                           resolver_.resolve_expression(entry.formula, subject));
    if (observations_.times.back() == model_.start)
      throw_input_error(
          entry.location,
          fmt::format("{} at the start time {} is an initial value; move it to [initial]", subject,
                      model_.start));
    const NodeId sd = graph.make_input(static_cast<int>(model_.inputs.specs.size()) +
                                       observations_.condition_count++);
    LikelihoodTerm& term = observations_.terms.emplace_back(LikelihoodTerm{
        entry.name,
        entry.location,
        observations_.columns.size(),
        {Family::normal,
         {residual, sd, graph.make_constant(-HUGE_VAL), graph.make_constant(HUGE_VAL)}}});
    term.is_condition = true;
    observations_.columns.push_back(
        {entry.name, std::vector<double>(observations_.times.size(), NAN)});
    observations_.columns.back().values.back() = 0;
  }

  void read_discrepancy(const Discrepancy& discrepancy) {
    const auto term =
        std::ranges::find(observations_.terms, discrepancy.column, &LikelihoodTerm::name);
    if (term == observations_.terms.end() || term->is_condition)
      throw_input_error(discrepancy.location, fmt::format("{} is not a key of [likelihood]",
                                                          quote_text(discrepancy.column)));
    const DistributionSpec& spec = term->distribution;
    if ((spec.family != Family::normal && spec.family != Family::lognormal) ||
        spec.is_truncated(model_.graph))
      throw_input_error(
          discrepancy.location,
          fmt::format(
              "the discrepancy of {} requires a normal or lognormal likelihood, with no truncation",
              quote_text(discrepancy.column)));
    const auto resolve_positive_value = [&](const Formula& formula, const char* name) {
      const NodeId id =
          resolver_.resolve_expression(formula, fmt::format("the discrepancy's {}", name));
      const Node& node = model_.graph[id];
      if ((node.dependencies & ~input_dependency) != 0 ||
          (node.dependencies == 0 && !(node.value > 0)))
        throw_input_error(
            formula.location,
            fmt::format(
                "the discrepancy's {} must be a positive number or a parameter, but is {} for {}",
                name, quote_text(formula.text), quote_text(discrepancy.column)));
      return id;
    };
    term->discrepancy = {resolve_positive_value(discrepancy.sd, "sd"),
                         resolve_positive_value(discrepancy.length_scale, "length")};
  }

  void sort_rows() {
    std::vector<std::size_t> row_order(observations_.times.size());
    std::iota(row_order.begin(), row_order.end(), 0);
    std::ranges::stable_sort(row_order, {}, [&](std::size_t row) {
      return std::abs(observations_.times[row] - model_.start);
    });
    const auto apply_permutation = [&](auto& values) {
      const auto original_values = values;
      for (std::size_t i = 0; i < row_order.size(); ++i) values[i] = original_values[row_order[i]];
    };
    for (ObservationModel::Column& data_column : observations_.columns) {
      data_column.values.resize(row_order.size(), NAN);
      apply_permutation(data_column.values);
    }
    apply_permutation(observations_.times);
    apply_permutation(observations_.row_locations);
  }

  const Problem& problem_;
  Resolver& resolver_;
  Model& model_;
  ObservationModel& observations_;
  std::optional<Table> table_;
  std::size_t time_column_ = 0;
  std::map<std::size_t, std::size_t> column_indices_;
};

}  // namespace

void read_observation_model(const Problem& problem, Resolver& resolver, Model& model) {
  ObservationReader(problem, resolver, model).read_observations();
}

}  // namespace plume
