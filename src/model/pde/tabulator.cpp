#include "model/pde/tabulator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "core/text.hpp"
#include "expression/interpreter.hpp"

namespace plume {
namespace {

// See kernel::ModeColumn. The error of a periodic grid is in its highest modes. The error on a
// Dirichlet interval follows the prior: white noise in the second derivative.
std::vector<double> build_fixed_columns(const Space& space) {
  const auto mode_count = static_cast<std::size_t>(space.get_mode_count());
  std::vector<double> values(kernel::fixed_mode_column_count * mode_count);
  const auto get_entry = [&](std::size_t column, std::size_t mode) -> double& {
    return values[column * mode_count + mode];
  };
  double sum_of_squares = 0;
  for (int mode = 0; mode < space.get_mode_count(); ++mode) {
    const int column = mode / space.lattice.row_count;
    const int row = space.axes.size() == 2 ? space.get_mode_numbers(mode)[0] : 0;
    const double relative_wavenumber =
        std::max(column / (space.lattice.column_count - 1.0),
                 2 * std::abs(row) / std::max(space.lattice.row_count - 1.0, 1.0));
    const double angle = std::numbers::pi * column / space.lattice.column_count;
    get_entry(kernel::multiplicity_column, mode) = column == 0 ? 1 : 2;
    get_entry(kernel::error_weight_column, mode) =
        space.is_periodic ? (relative_wavenumber > 0.7 ? 2 : 0) : std::pow(angle * angle / 12, 2);
    get_entry(kernel::noise_weight_column, mode) = space.is_periodic
                                                       ? std::pow(relative_wavenumber, 4)
                                                       : (column == 0 ? 0 : 1.0 / column / column);
    get_entry(kernel::mode_id_column, mode) =
        65536.0 * column + 32768 + (column == 0 ? std::abs(row) : row);
    get_entry(kernel::sign_column, mode) = column == 0 && row < 0 ? -1 : 1;
    sum_of_squares += std::pow(2 * get_entry(kernel::noise_weight_column, mode), 2);
  }
  for (std::size_t mode = 0; mode < mode_count; ++mode)
    get_entry(kernel::noise_weight_column, mode) /= std::sqrt(sum_of_squares);
  return values;
}

}  // namespace

std::vector<double> evaluate_at_coordinates(const Graph& graph, NodeId id,
                                            const std::vector<std::array<double, 2>>& coordinates) {
  Interpreter interpreter(graph, {&id, 1});
  std::vector<Lanes> states(first_coordinate_index + 2);
  std::vector<double> values;
  for (std::size_t first_index = 0; first_index < coordinates.size();
       first_index += interpreter_lane_count) {
    const std::size_t lane_count =
        std::min<std::size_t>(interpreter_lane_count, coordinates.size() - first_index);
    for (std::size_t i = 0; i < 2 * lane_count; ++i)
      states[first_coordinate_index + i % 2][i / 2] = coordinates[first_index + i / 2][i % 2];
    interpreter.evaluate_roots(0, states, {});
    values.insert(values.end(), interpreter[0].begin(),
                  interpreter[0].begin() + static_cast<std::ptrdiff_t>(lane_count));
  }
  return values;
}

Tabulator::Tabulator(Graph& graph, Space& space) : graph_(graph), space_(space) {
  for (int point = 0; point < space.get_point_count(); ++point)
    points_.coordinates.push_back(
        {space.get_coordinate(0, point), space.get_coordinate(space.axes.size() - 1, point)});
  for (int mode = 0; mode < space.get_mode_count(); ++mode)
    modes_.coordinates.push_back({space.get_wavenumber(0, space.get_mode_numbers(mode)[0]),
                                  space.get_wavenumber(1, space.get_mode_numbers(mode)[1])});
  modes_.values = build_fixed_columns(space);
}

std::vector<NodeId> Tabulator::tabulate_formula(const std::vector<NodeId>& formula,
                                                bool is_on_modes, const SourceLocation& location) {
  std::set<NodeId> tabulable_nodes;  // nodes that read only coordinates and constants
  std::set<NodeId> selected_nodes;
  const auto select_node = [&](NodeId id) {
    if (tabulable_nodes.contains(id) && graph_[id].dependencies != 0) selected_nodes.insert(id);
  };
  for (const NodeId id : graph_.find_reachable_nodes(formula)) {
    const Node& node = graph_[id];
    const bool is_tabulable =
        get_arity(node.op) > 0
            ? std::ranges::all_of(node.get_operands(),
                                  [&](NodeId operand) { return tabulable_nodes.contains(operand); })
            : node.dependencies == 0 ||
                  (node.op == Op::state && node.index >= first_coordinate_index);
    if (is_tabulable) tabulable_nodes.insert(id);
    if (!is_tabulable) std::ranges::for_each(node.get_operands(), select_node);
  }
  std::ranges::for_each(formula, select_node);
  Columns& columns = is_on_modes ? modes_ : points_;
  return graph_.rewrite_nodes(formula, [&](NodeId id) {
    if (!selected_nodes.contains(id)) return id;
    const auto [entry, is_inserted] = columns.column_nodes.try_emplace(
        id,
        graph_.make_state(kernel::first_table_index +
                          static_cast<int>(columns.values.size() / columns.coordinates.size())));
    if (!is_inserted) return entry->second;
    const std::vector<double> values = evaluate_at_coordinates(graph_, id, columns.coordinates);
    // The equation is not evaluated at a Dirichlet boundary point.
    const int boundary_width = space_.is_periodic ? 0 : 1;
    const auto interior_end = values.end() - boundary_width;
    const auto non_finite_entry = std::find_if(values.begin() + boundary_width, interior_end,
                                               [](double value) { return !std::isfinite(value); });
    if (non_finite_entry != interior_end)
      throw_input_error(location,
                        fmt::format("the formula is not finite at {} = {:.6g}",
                                    is_on_modes ? "k" : space_.axes[0].name,
                                    columns.coordinates[non_finite_entry - values.begin()][0]));
    columns.values.insert(columns.values.end(), values.begin(), values.end());
    return entry->second;
  });
}

void Tabulator::add_tables_to_graph() {
  space_.lattice.point_columns_offset = graph_.add_column(points_.values);
  space_.lattice.mode_columns_offset = graph_.add_column(modes_.values);
}

}  // namespace plume
