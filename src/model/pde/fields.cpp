#include "model/pde/fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "expression/term.hpp"
#include "model/pde/stages.hpp"

namespace plume {
namespace {

void check_field_restrictions(const Problem& problem) {
  const auto reject_feature = [](const SourceLocation& location, std::string_view feature) {
    throw_input_error(location, fmt::format("a problem with [space] cannot have {}", feature));
  };
  if (!problem.events.empty()) reject_feature(problem.events.front().location, "events");
  if (!problem.history.empty()) reject_feature(problem.history.front().location, "delays");
  if (!problem.discrepancies.empty())
    reject_feature(problem.discrepancies.front().location, "a discrepancy");
  for (const auto* entries : {&problem.equations, &problem.outputs}) {
    for (const Entry& entry : *entries) {
      if (entry.name.find('[') != std::string::npos)
        reject_feature(entry.location, "indexed fields or outputs");
    }
  }
  if (problem.equations.size() + problem.outputs.size() > limits::max_fields)
    reject_feature(problem.equations.front().location,
                   fmt::format("more than {} fields and outputs", limits::max_fields));
  const SpaceAxis& last_axis = problem.space.back();
  if (problem.space.size() > 2) reject_feature(last_axis.location, "more than two axes");
  if (problem.space.size() == 2 && !(problem.space[0].is_periodic && last_axis.is_periodic))
    reject_feature(last_axis.location,
                   "dirichlet boundaries in two dimensions; both axes must be periodic");
}

int add_roots(Graph& graph, int root_count) {
  std::vector<double> roots;
  for (int i = 0; i < root_count; ++i) {
    const long double angle = -2 * std::numbers::pi_v<long double> * i / root_count;
    roots.insert(roots.end(),
                 {static_cast<double>(std::cos(angle)), static_cast<double>(std::sin(angle))});
  }
  return graph.add_column(roots);
}

// Truncating mode numbers at a third of the point count removes aliasing from quadratic products.
kernel::Lattice make_lattice(const Space& space, Graph& graph) {
  kernel::Lattice lattice{};
  lattice.line_count = space.axes.size() == 2 ? static_cast<int>(space.axes[0].size) : 1;
  lattice.width = static_cast<int>(space.axes.back().size);
  lattice.length = space.is_periodic ? lattice.width : 2 * (lattice.width - 1);
  lattice.row_count = (lattice.line_count - 1) / 3 * 2 + 1;
  lattice.column_count = space.is_periodic ? (lattice.width - 1) / 3 + 1 : lattice.width - 1;
  lattice.spacing = space.axes.back().coordinates[1] - space.axes.back().coordinates[0];
  lattice.line_roots_offset = add_roots(graph, lattice.line_count);
  lattice.length_roots_offset = add_roots(graph, lattice.length);
  return lattice;
}

// Sets space.boundary_values from [boundary], where u = [left, right] is two entries. The default
// is the initial field's value at each boundary.
void add_boundary_values(const Problem& problem, Resolver& resolver, Model& model) {
  Space& space = model.pde.value();
  Graph& graph = model.graph;
  const std::vector<double>& x = space.axes[0].coordinates;
  const auto evaluate_at_boundary = [&](NodeId node, std::size_t side) {
    return graph
        .rewrite_nodes({&node, 1},
                       [&](NodeId id) {
                         return id == graph.make_state(space.field_count)
                                    ? graph.make_constant(side == 0 ? x.front() : x.back())
                                    : id;
                       })
        .front();
  };
  for (const NodeId initial_node : model.system.initial)
    space.boundary_values.push_back(
        {evaluate_at_boundary(initial_node, 0), evaluate_at_boundary(initial_node, 1)});
  for (const Entry& entry : problem.boundary) {
    if (space.is_periodic)
      throw_input_error(
          entry.location,
          fmt::format(
              "a periodic domain has no boundaries, so the [boundary] entry {} is not allowed",
              quote_text(entry.name)));
    const Syntax key = parse_key(entry.name.substr(0, entry.name.find('(')), entry.location);
    const auto field = std::ranges::find(model.output.variables.elements, key.text) -
                       model.output.variables.elements.begin();
    const double side = key.children.empty() ? 0 : key.children[0].value;
    if (field >= space.field_count || side > 2 || entry.name.find('(') != std::string::npos)
      throw_input_error(
          entry.location,
          fmt::format(
              "the [boundary] entry {} must have the form u = [left, right], where u is a field",
              quote_text(entry.name)));
    const NodeId value =
        resolver.resolve_expression(entry.formula, "the boundary value of " + key.text);
    for (const std::size_t end : {0, 1}) {
      if (side != static_cast<double>(2 - end))
        space.boundary_values[field][end] = evaluate_at_boundary(value, end);
    }
  }
  for (int field = 0; field < space.field_count && !space.is_periodic; ++field) {
    for (const NodeId end : space.boundary_values[field]) {
      if ((graph[end].dependencies & ~input_dependency) == 0 && std::isfinite(graph[end].value))
        continue;
      throw_input_error(
          (problem.boundary.empty() ? problem.initial : problem.boundary).front().location,
          fmt::format(
              "the boundary values of {0} must be finite and constant in time; specify them in "
              "[boundary] as {0} = [left, right]",
              model.output.variables.elements[field]));
    }
  }
}

bool is_uniform(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if ((node.dependencies & state_dependency) == 0 ||
      (node.op == Op::spatial && node.index == spatial_mean))
    return true;
  return node.op != Op::state && node.op != Op::spatial &&
         std::ranges::all_of(node.get_operands(),
                             [&](NodeId operand) { return is_uniform(graph, operand); });
}

void name_grid_points(Model& model) {
  const Space& space = model.pde.value();
  std::vector<std::string> point_labels(space.get_point_count());
  for (int point = 0; point < space.get_point_count(); ++point) {
    for (std::size_t axis = 0; axis < space.axes.size(); ++axis)
      point_labels[point] += fmt::format("{}{}={:.6g}", axis == 0 ? "(" : ",",
                                         space.axes[axis].name, space.get_coordinate(axis, point));
  }
  NameList names;
  for (const ArrayInfo& array : model.output.variables.arrays) {
    const bool is_constant_in_space = space.is_uniform[names.arrays.size()];
    names.arrays.push_back({array.name, is_constant_in_space ? std::vector<Axis>() : space.axes,
                            names.size(), is_constant_in_space ? 1 : point_labels.size()});
    for (std::size_t i = 0; i < names.arrays.back().size; ++i)
      names.elements.push_back(is_constant_in_space ? array.name
                                                    : array.name + point_labels[i] + ")");
  }
  model.output.variables = std::move(names);
}

}  // namespace

void read_space(const Problem& problem, Resolver& resolver, Model& model, int refinement_factor) {
  check_field_restrictions(problem);
  PdeModel& space = model.pde.emplace();
  space.location = problem.space.back().location;
  space.is_periodic = problem.space.front().is_periodic;
  space.field_count = static_cast<int>(problem.equations.size());
  double total_point_count = 1;
  for (const SpaceAxis& axis : problem.space) {
    const std::string error_context = "the axis " + axis.name;
    const double start = resolver.resolve_constant(axis.start, error_context);
    const double length = resolver.resolve_constant(axis.end, error_context) - start;
    const double point_count = resolver.resolve_constant(axis.point_count, error_context);
    if (!(length > 0))
      throw_input_error(axis.end.location,
                        fmt::format("the span of axis {} must be increasing, but its length is {}",
                                    axis.name, length));
    if (point_count < (axis.is_periodic ? 8 : 4) ||
        std::fmod(point_count, axis.is_periodic ? 2 : 1) != 0)
      throw_input_error(
          axis.point_count.location,
          fmt::format("{}; axis {} has points = {}",
                      axis.is_periodic
                          ? "a periodic axis requires an even number of points, 8 or more"
                          : "a dirichlet axis requires an integer number of points, 4 or more",
                      axis.name, point_count));
    total_point_count *= point_count;
    if (total_point_count > limits::max_grid_points)
      throw_input_error(axis.point_count.location,
                        fmt::format("the grid has more than {} points: {}", limits::max_grid_points,
                                    total_point_count));
    const int interval_count =
        (static_cast<int>(point_count) - (axis.is_periodic ? 0 : 1)) * refinement_factor;
    Axis& grid_axis = space.axes.emplace_back(
        Axis{axis.name, 0, interval_count + (axis.is_periodic ? 0 : 1), {}});
    for (int i = 0; i < grid_axis.size; ++i)
      grid_axis.coordinates.push_back(start + length * i / interval_count);
    space.lengths.push_back(length);
  }
  space.lattice = make_lattice(space, model.graph);
}

void add_fields(const Problem& problem, Resolver& resolver, Model& model) {
  Space& space = model.pde.value();
  Graph& graph = model.graph;
  space.lattice.span = model.end - model.start;
  for (int field = 0; field < space.field_count; ++field)
    space.variable_nodes.push_back(graph.make_state(field));
  space.variable_nodes.insert(space.variable_nodes.end(), model.output.nodes.begin(),
                              model.output.nodes.end());
  for (const auto* roots :
       {&model.system.initial, &model.system.derivatives, &model.output.nodes}) {
    if (std::ssize(graph.find_reachable_nodes(*roots)) > limits::max_field_operations)
      throw_input_error({problem.source},
                        fmt::format("the fields' formulas have more than {} operations",
                                    limits::max_field_operations));
  }
  for (const NodeId id : space.variable_nodes) space.is_uniform.push_back(is_uniform(graph, id));
  add_boundary_values(problem, resolver, model);
  const NodeId well_posed_node = make_stages(problem, model);

  // The kernel computes the initial fields. Their rows of the kernel's inputs hold the key of the
  // random fields, or NaN for a member whose equations are ill-posed.
  Term key{&graph, graph.make_constant(0)};
  if (space.random_field_count > 0) {
    Input& input = model.inputs.specs.emplace_back();
    input.name = "random_field";
    input.arguments = {key.id, graph.make_constant(0x1p31), graph.make_constant(-HUGE_VAL),
                       graph.make_constant(HUGE_VAL)};
    key.id = graph.make_input(static_cast<int>(model.inputs.specs.size()) - 1);
  }
  std::ranges::fill(model.system.initial, choose({&graph, well_posed_node}, key, NAN).id);
  name_grid_points(model);
}

}  // namespace plume
