#include "model/pde/spectral.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "model/pde/tabulator.hpp"

namespace plume {
namespace {

Term get_wavenumber(Graph& graph, int axis) {
  return {&graph, graph.make_state(first_coordinate_index + axis)};
}

}  // namespace

ComplexTerm make_periodic_symbol(Graph& graph, int operation) {
  const Term squared_norm = get_wavenumber(graph, 0) * get_wavenumber(graph, 0) +
                            get_wavenumber(graph, 1) * get_wavenumber(graph, 1);
  const Term zero = squared_norm.make_constant(0);
  if (operation == laplacian) return {-squared_norm, zero};
  if (operation == inverse_laplacian) return {choose(squared_norm, -1 / squared_norm, 0), zero};
  if (operation == spatial_mean) return {choose(squared_norm, zero, 1), zero};
  ComplexTerm symbol{zero.make_constant(1), zero};
  for (int i = 0; i < operation % second_axis_derivative; ++i)
    symbol = symbol * ComplexTerm{zero, get_wavenumber(graph, operation / second_axis_derivative)};
  return symbol;
}

ComplexTerm make_interval_symbol(Graph& graph, const Space& space) {
  const double spacing = space.lattice.spacing;
  const Term sine = (0.5 * spacing * get_wavenumber(graph, 0)).apply_op(Op::sin);
  return {-12 / spacing / spacing * sine * sine / (3 - 2 * sine * sine), sine.make_constant(0)};
}

// The variance is summed over a fixed range of modes, so that the amplitude is grid-independent.
Term compute_random_amplitude(Graph& graph, const Space& space, NodeId spectrum,
                              const SourceLocation& location) {
  const Term wavenumber_norm = sqrt(-make_periodic_symbol(graph, laplacian).re);
  const NodeId spectrum_node =
      graph
          .rewrite_nodes({&spectrum, 1},
                         [&](NodeId id) {
                           if (id == graph.make_state(space.get_wavenumber_state()))
                             return wavenumber_norm.id;
                           if (get_arity(graph[id].op) == 0 && graph[id].dependencies != 0)
                             throw_input_error(
                                 location,
                                 "a random field's spectrum may use only k and constants");
                           return id;
                         })
          .front();
  const Term variance = choose(wavenumber_norm, {&graph, spectrum_node}, 0);
  const int max_second_mode = space.axes.size() == 2 ? 192 : 0;
  std::vector<std::array<double, 2>> coordinates;
  for (int i = -(max_second_mode > 0 ? max_second_mode : 50'000);
       i <= (max_second_mode > 0 ? max_second_mode : 50'000); ++i) {
    for (int j = -max_second_mode; j <= max_second_mode; ++j)
      coordinates.push_back({space.get_wavenumber(0, i), space.get_wavenumber(1, j)});
  }
  const std::vector<double> variances = evaluate_at_coordinates(graph, variance.id, coordinates);
  const double total_variance = std::reduce(variances.begin(), variances.end());
  if (!(total_variance > 0 && total_variance < HUGE_VAL) || std::ranges::min(variances) < 0)
    throw_input_error(
        location,
        fmt::format("a random field's spectrum must be finite, non-negative, and positive at some "
                    "wavenumber of the domain; its minimum is {} and its sum is {}",
                    std::ranges::min(variances), total_variance));
  return sqrt(variance / (2 * total_variance));
}

Term is_well_posed(Graph& graph, const Space& space, Term rate) {
  const auto get_growth = [&](double first_mode, double second_mode) {
    const std::array wavenumbers = {space.get_wavenumber(0, first_mode),
                                    space.get_wavenumber(1, second_mode)};
    const NodeId id =
        graph
            .rewrite_nodes(
                {&rate.id, 1},
                [&](NodeId old_id) {
                  return graph[old_id].op == Op::state
                             ? graph.make_constant(
                                   wavenumbers[graph[old_id].index - first_coordinate_index])
                             : old_id;
                })
            .front();
    return Term{&graph, id} * space.lattice.span;
  };
  if (!space.is_periodic) return get_growth(1, 0) <= 0;
  Term well_posed_condition = rate.make_constant(1);
  for (const auto& [first_mode, second_mode] : {std::pair(1e6, 0.0), {0.0, 1e6}, {1e6, 1e6}}) {
    const Term base_growth = get_growth(first_mode, second_mode);
    well_posed_condition =
        well_posed_condition *
        ((base_growth <= 0) + (get_growth(2 * first_mode, 2 * second_mode) <= 1.5 * base_growth));
  }
  return well_posed_condition;
}

}  // namespace plume
