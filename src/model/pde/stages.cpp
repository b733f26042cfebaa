#include "model/pde/stages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "model/pde/spectral.hpp"
#include "model/pde/tabulator.hpp"

namespace plume {
namespace {

using Kind = Stage::Kind;

// A spatially constant `factor` times a sequence of spatial `operations` applied to `base_node`.
struct Summand {
  NodeId base_node;
  Term factor;
  std::vector<int> operations;
};

class StageBuilder {
 public:
  // Appends to `stages`. The first `reserved_grid_count` grid slots are reserved for the caller.
  StageBuilder(Model& model, Tabulator& tabulator, std::vector<Stage>& stages,
               int reserved_grid_count)
      : graph_(model.graph),
        space_(model.pde.value()),
        tabulator_(tabulator),
        stages_(stages),
        grid_count_(reserved_grid_count),
        spectrum_count_(2 * space_.field_count) {}

  // Sets the location and the prefix of error messages.
  void set_error_context(const SourceLocation& location, std::string error_context) {
    location_ = location;
    error_context_ = std::move(error_context);
  }

  // Writes the spectrum of node `id` to `slot`. If `field` >= 0, omits the terms that are
  // linear in that field and constant in time, and returns their rate.
  ComplexTerm write_spectrum(NodeId id, int slot, int field = -1) {
    std::vector<Summand> nonlinear_summands;
    ComplexTerm rate = {make_constant(0), make_constant(0)};
    for (const Summand& summand : split_summands(id)) {
      const bool is_linear = field >= 0 && summand.base_node == graph_.make_state(field) &&
                             is_spectral(summand) &&
                             (graph_[summand.factor.id].dependencies & time_dependency) == 0;
      if (is_linear) {
        rate = rate + make_symbol(summand);
      } else {
        nonlinear_summands.push_back(summand);
      }
    }
    add_stage(Kind::evaluate_on_modes, slot, build_spectrum(nonlinear_summands));
    return rate;
  }

  void write_grid(NodeId id, int slot) {
    add_stage(Kind::evaluate_on_points, slot, {build_grid_node(id)});
  }

  // The linear interpolant of a field's boundary values, which its spectrum excludes.
  [[nodiscard]] Term make_boundary_line(int field, NodeId x) const {
    const Term left_value{&graph_, space_.boundary_values[field][0]};
    const Term right_value{&graph_, space_.boundary_values[field][1]};
    const Term fraction =
        (Term{&graph_, x} - space_.axes[0].coordinates.front()) / space_.lengths[0];
    return add_simplified(multiply_simplified(left_value, 1 - fraction),
                          multiply_simplified(right_value, fraction));
  }

 private:
  [[nodiscard]] Term make_constant(double value) const {
    return {&graph_, graph_.make_constant(value)};
  }
  [[nodiscard]] bool is_field(NodeId id) const {
    return graph_[id].op == Op::state && graph_[id].index < space_.field_count;
  }
  [[nodiscard]] bool is_random(NodeId id) const {
    return graph_[id].op == Op::spatial && graph_[id].index >= random_field;
  }
  [[noreturn]] void throw_stage_error(std::string_view reason) const {
    throw_input_error(location_, fmt::format("{} {}", error_context_, reason));
  }

  // Valid only on a Dirichlet interval, where every operation is along the single axis.
  static int get_derivative_order(const Summand& summand) {
    int order = 0;
    for (const int operation : summand.operations) order += operation == laplacian ? 2 : operation;
    return order;
  }
  // Whether `summand` can be computed from an existing spectrum, with no transform.
  [[nodiscard]] bool is_spectral(const Summand& summand) const {
    return space_.is_periodic ? is_field(summand.base_node) || is_random(summand.base_node)
                              : is_field(summand.base_node) && get_derivative_order(summand) == 2;
  }

  std::vector<Summand> split_summands(NodeId id) {
    const Node node = graph_[id];
    const auto [a, b, c] = node.operands;
    const auto is_scalar = [&](NodeId operand) {
      return (graph_[operand].dependencies & state_dependency) == 0;
    };
    const auto scale_summands = [&](NodeId operand, Term factor) {
      std::vector<Summand> summands = split_summands(operand);
      for (Summand& summand : summands)
        summand.factor = multiply_simplified(summand.factor, factor);
      return summands;
    };
    if (++visit_count_ > 100'000) throw_stage_error("has too many terms (limit 100000)");
    if (is_scalar(id)) return {{id, make_constant(1), {}}};
    if (node.op == Op::add || node.op == Op::subtract) {
      std::vector<Summand> summands = split_summands(a);
      std::ranges::copy(scale_summands(b, make_constant(node.op == Op::add ? 1 : -1)),
                        std::back_inserter(summands));
      return summands;
    }
    if (node.op == Op::negate || node.op == Op::materialise)
      return scale_summands(a, make_constant(node.op == Op::materialise ? 1 : -1));
    if (node.op == Op::multiply && (is_scalar(a) || is_scalar(b)))
      return scale_summands(is_scalar(a) ? b : a, {&graph_, is_scalar(a) ? a : b});
    if (node.op == Op::multiply && space_.is_periodic) {
      if (const std::optional<Summand> summand = match_flux_form(a, b)) return {*summand};
      if (const std::optional<Summand> summand = match_flux_form(b, a)) return {*summand};
    }
    if (node.op == Op::divide && is_scalar(b)) return scale_summands(a, 1 / Term{&graph_, b});
    if (node.op != Op::spatial || is_random(id) || (!space_.is_periodic && node.index > laplacian))
      return {{id, make_constant(1), {}}};
    std::vector<Summand> summands = split_summands(a);
    for (Summand& summand : summands) summand.operations.push_back(node.index);
    return summands;
  }

  // u diff(u, x) is diff(u^2, x)/2, which saves a transform.
  std::optional<Summand> match_flux_form(NodeId factor_node, NodeId derivative_node) {
    if (graph_[derivative_node].op != Op::spatial ||
        graph_[derivative_node].index % second_axis_derivative != 1 ||
        graph_[derivative_node].index >= laplacian)
      return std::nullopt;
    const Term operand{&graph_, graph_[derivative_node].operands[0]};
    const std::vector<Summand> summands = split_summands(factor_node);
    if (summands.size() != 1 || summands[0].base_node != operand.id ||
        !summands[0].operations.empty())
      return std::nullopt;
    return Summand{
        (operand * operand).id, 0.5 * summands[0].factor, {graph_[derivative_node].index}};
  }

  ComplexTerm make_symbol(const Summand& summand) {
    ComplexTerm symbol = {summand.factor, make_constant(0)};
    if (!space_.is_periodic) return symbol * make_interval_symbol(graph_, space_);
    for (const int operation : summand.operations)
      symbol = symbol * make_periodic_symbol(graph_, operation);
    return symbol;
  }

  // Summands with the same operations are summed on the grid and transformed together.
  std::vector<NodeId> build_spectrum(const std::vector<Summand>& summands) {
    const auto get_slot_value = [&](int index) {
      return ComplexTerm{{&graph_, graph_.make_state(2 * index)},
                         {&graph_, graph_.make_state(2 * index + 1)}};
    };
    std::map<int, ComplexTerm> symbols;
    const auto accumulate_symbol = [&](int index, const ComplexTerm& symbol) {
      const auto [entry, is_inserted] = symbols.try_emplace(index, symbol);
      if (!is_inserted) entry->second = entry->second + symbol;
    };
    std::map<std::vector<int>, Term> grid_sums;
    for (const Summand& summand : summands) {
      if (is_spectral(summand) && is_field(summand.base_node)) {
        accumulate_symbol(graph_[summand.base_node].index, make_symbol(summand));
      } else if (is_spectral(summand)) {
        const Node node = graph_[summand.base_node];
        add_stage(Kind::white_noise, spectrum_count_, {}, {node.index - random_field});
        const Term amplitude =
            compute_random_amplitude(graph_, space_, node.operands[0], location_);
        accumulate_symbol(spectrum_count_++,
                          make_symbol(summand) * ComplexTerm{amplitude, make_constant(0)});
      } else {
        const NodeId values =
            space_.is_periodic ? build_grid_node(summand.base_node)
                               : build_difference(summand.base_node, get_derivative_order(summand));
        Term& sum = grid_sums
                        .try_emplace(space_.is_periodic ? summand.operations : std::vector<int>(),
                                     make_constant(0))
                        .first->second;
        sum = add_simplified(sum, multiply_simplified(summand.factor, {&graph_, values}));
      }
    }
    for (const auto& [operations, values] : grid_sums) {
      add_stage(Kind::analyse, spectrum_count_, {values.id});
      accumulate_symbol(spectrum_count_++, space_.is_periodic
                                               ? make_symbol({0, make_constant(1), operations})
                                               : ComplexTerm{make_constant(1), make_constant(0)});
    }
    ComplexTerm total_spectrum = {make_constant(0), make_constant(0)};
    for (const auto& [index, symbol] : symbols)
      total_spectrum = total_spectrum + symbol * get_slot_value(index);
    return {total_spectrum.re.id, total_spectrum.im.id};
  }

  NodeId build_difference(NodeId id, int order) {
    if (order == 0) return build_grid_node(id);
    if (order > 2)
      throw_stage_error(
          fmt::format("has a derivative of order {}, which requires a periodic axis", order));
    return add_grid_stage(
        Kind::difference, {},
        {graph_[add_grid_stage(Kind::evaluate_on_points, {build_grid_node(id)})].index, order});
  }

  NodeId build_interval_operation(const Node& node) {
    const NodeId operand = node.operands[0];
    if (node.index == spatial_mean)
      return add_grid_stage(
          Kind::average, {},
          {graph_[add_grid_stage(Kind::evaluate_on_points, {build_grid_node(operand)})].index});
    if (node.index > laplacian)
      throw_stage_error(
          "has an inverse Laplacian or a random field, which require a periodic axis");
    const auto inner_order = graph_[operand].op == Op::spatial && graph_[operand].index <= laplacian
                                 ? get_derivative_order({0, {}, {graph_[operand].index}})
                                 : 0;
    return build_difference(inner_order > 0 ? graph_[operand].operands[0] : operand,
                            inner_order + get_derivative_order({0, {}, {node.index}}));
  }

  // Returns node `id` as a pointwise formula, adding the stages that it needs.
  NodeId build_grid_node(NodeId id) {
    const Node node = graph_[id];
    if ((node.dependencies & state_dependency) == 0) return id;
    if (const auto cache_entry = grid_node_cache_.find(id); cache_entry != grid_node_cache_.end())
      return cache_entry->second;
    NodeId grid_node = 0;
    if (node.op == Op::state && node.index >= space_.get_previous_state(0)) {
      grid_node = graph_.make_state(std::ssize(space_.variable_nodes) + node.index -
                                    space_.get_previous_state(0));
    } else if (node.op == Op::state && !is_field(id)) {
      grid_node = graph_.make_state(first_coordinate_index + node.index - space_.field_count);
    } else if (node.op == Op::state) {
      grid_node = add_grid_stage(Kind::synthesise, {graph_.make_state(2 * node.index),
                                                    graph_.make_state(2 * node.index + 1)});
      if (!space_.is_periodic)
        grid_node = add_simplified(
                        {&graph_, grid_node},
                        make_boundary_line(node.index, graph_.make_state(first_coordinate_index)))
                        .id;
    } else if (node.op == Op::spatial) {
      grid_node = space_.is_periodic
                      ? add_grid_stage(Kind::synthesise, build_spectrum(split_summands(id)))
                      : build_interval_operation(node);
    } else {
      std::array<NodeId, 3> operands{};
      for (int i = 0; i < get_arity(node.op); ++i) operands[i] = build_grid_node(node.operands[i]);
      grid_node = graph_.clone_with_operands(node, operands);
    }
    return grid_node_cache_[id] = grid_node;
  }

  // Adds a stage that writes to a new grid slot, and returns that slot's node.
  NodeId add_grid_stage(Kind kind, const std::vector<NodeId>& formula,
                        std::vector<int> integer_arguments = {}) {
    add_stage(kind, grid_count_, formula, std::move(integer_arguments));
    return graph_.make_state(grid_count_++);
  }

  void add_stage(Kind kind, int slot, const std::vector<NodeId>& formula,
                 std::vector<int> integer_arguments = {}) {
    if (std::max(2 * spectrum_count_, grid_count_) + 2 >= first_coordinate_index)
      throw_stage_error(
          fmt::format("requires too many transforms (limit {} slots)", first_coordinate_index));
    const bool is_on_modes = kind == Kind::evaluate_on_modes || kind == Kind::synthesise;
    stages_.push_back({kind, slot, tabulator_.tabulate_formula(formula, is_on_modes, location_),
                       std::move(integer_arguments)});
    space_.grid_count = std::max(space_.grid_count, grid_count_ + 1);
    // The last spectrum slot is scratch space for Kind::synthesise.
    space_.spectrum_count = std::max(space_.spectrum_count, spectrum_count_ + 2);
  }

  Graph& graph_;
  Space& space_;
  Tabulator& tabulator_;
  std::vector<Stage>& stages_;
  int grid_count_, spectrum_count_;
  int visit_count_ = 0;
  std::map<NodeId, NodeId> grid_node_cache_;
  SourceLocation location_;
  std::string error_context_;
};

// A first-order equation advects one boundary's value to the other, so Dirichlet conditions at both
// ends overdetermine it.
void require_diffusion(const Model& model, int field, const SourceLocation& location) {
  const Graph& graph = model.graph;
  std::set<NodeId> derivative_nodes;
  int max_order = 0;
  for (const NodeId id : graph.find_reachable_nodes({&model.system.derivatives[field], 1})) {
    const Node& node = graph[id];
    const bool is_derivative = node.op == Op::spatial && node.index <= laplacian;
    const bool reads_derivative = std::ranges::any_of(
        node.get_operands(), [&](NodeId operand) { return derivative_nodes.contains(operand); });
    if (is_derivative) max_order = std::max(max_order, reads_derivative ? 2 : node.index);
    if (is_derivative || reads_derivative) derivative_nodes.insert(id);
  }
  if (max_order == 1)
    throw_input_error(
        location,
        fmt::format(
            "the equation for {} has a first derivative in space and no second, so it cannot have "
            "dirichlet conditions at both boundaries; make the axis periodic, or add diffusion",
            model.output.variables.elements[field]));
}

const SourceLocation& find_location(const std::vector<Entry>& entries, const std::string& name) {
  const auto match = std::ranges::find_if(
      entries, [&](const Entry& entry) { return trim_whitespace(entry.name) == name; });
  return (match == entries.end() ? entries.front() : *match).formula.location;
}

// The grid slots hold, in order: the variables, the fields at the previous knot, and
// StepBounds::unresolved.
void add_bound_stages(const Problem& problem, Model& model, Tabulator& tabulator) {
  Space& space = model.pde.value();
  const auto first_slot = static_cast<int>(space.variable_nodes.size());
  StageBuilder builder(model, tabulator, space.bound_stages, first_slot + 2 * space.field_count);
  builder.set_error_context(problem.equations.front().formula.location, "the equation");
  for (int field = 0; field < space.field_count; ++field)
    builder.write_grid(model.system.step_bounds.unresolved[field],
                       first_slot + space.field_count + field);
  const std::vector<NodeId> used_nodes =
      model.graph.find_reachable_nodes(model.system.step_bounds.unresolved);
  for (int field = 0; field < space.field_count; ++field) {
    if (std::ranges::contains(used_nodes, model.graph.make_state(space.get_previous_state(field))))
      builder.write_grid(model.graph.make_state(field), first_slot + field);
  }
}

}  // namespace

NodeId make_stages(const Problem& problem, Model& model) {
  Space& space = model.pde.value();
  Graph& graph = model.graph;
  Tabulator tabulator(graph, space);
  const auto variable_count = static_cast<int>(space.variable_nodes.size());
  const int reserved_grid_count =
      model.system.step_bounds.unresolved.empty() ? 0 : variable_count + 2 * space.field_count;
  StageBuilder initial_builder(model, tabulator, space.initial_stages, reserved_grid_count);
  StageBuilder derivative_builder(model, tabulator, space.derivative_stages, reserved_grid_count);
  StageBuilder output_builder(model, tabulator, space.output_stages,
                              std::max(variable_count, reserved_grid_count));
  Term well_posed_condition{&graph, graph.make_constant(1)};
  for (int field = 0; field < space.field_count; ++field) {
    const std::string& name = model.output.variables.elements[field];
    initial_builder.set_error_context(find_location(problem.initial, name),
                                      "the initial value of " + name);
    const Term initial_value{&graph, model.system.initial[field]};
    initial_builder.write_spectrum(
        space.is_periodic ? initial_value.id
                          : (initial_value - initial_builder.make_boundary_line(
                                                 field, graph.make_state(space.field_count)))
                                .id,
        space.field_count + field);

    const SourceLocation& location = find_location(problem.equations, name);
    if (!space.is_periodic) require_diffusion(model, field, location);
    derivative_builder.set_error_context(location, "the equation for " + name);
    const ComplexTerm rate = derivative_builder.write_spectrum(model.system.derivatives[field],
                                                               space.field_count + field, field);
    space.has_real_rates &= rate.im.is_equal_to(0);
    std::ranges::copy(
        tabulator.tabulate_formula({rate.re.id, rate.im.id}, /*is_on_modes=*/true, location),
        std::back_inserter(space.linear_rates));
    well_posed_condition = well_posed_condition * is_well_posed(graph, space, rate.re);
    if (well_posed_condition.is_equal_to(0))
      throw_input_error(
          location,
          fmt::format("the equation for {} is ill-posed: its growth rate increases without bound "
                      "with the wavenumber; check the sign of its highest derivative, and that "
                      "time.span is increasing",
                      name));
  }
  for (std::size_t variable = 0; variable < space.variable_nodes.size(); ++variable) {
    const std::string& name = model.output.variables.elements[variable];
    output_builder.set_error_context(
        find_location(std::ssize(model.system.derivatives) > static_cast<int>(variable)
                          ? problem.equations
                          : problem.outputs,
                      name),
        "the output " + name);
    output_builder.write_grid(space.variable_nodes[variable], static_cast<int>(variable));
  }
  if (reserved_grid_count > 0) add_bound_stages(problem, model, tabulator);
  tabulator.add_tables_to_graph();
  return well_posed_condition.id;
}

}  // namespace plume
