// Tables of expressions that depend only on the point or the mode.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "expression/graph.hpp"
#include "model/pde/space.hpp"
#include "plume/problem.hpp"

namespace plume {

// In a stage's formula, this state and the next are a point's coordinates or a mode's wavenumbers.
inline constexpr int first_coordinate_index = 512;

// Returns the value of node `id` at each pair of coordinates or wavenumbers.
std::vector<double> evaluate_at_coordinates(const Graph& graph, NodeId id,
                                            const std::vector<std::array<double, 2>>& coordinates);

class Tabulator {
 public:
  Tabulator(Graph& graph, Space& space);

  // Returns `formula` with each subexpression that depends only on the point or the mode replaced
  // by the state kernel::first_table_index + i, where i is its table column. Throws InputError if
  // a column has a non-finite entry that is not at a Dirichlet boundary.
  std::vector<NodeId> tabulate_formula(const std::vector<NodeId>& formula, bool is_on_modes,
                                       const SourceLocation& location);

  // Stores the tables, with their offsets in Space::lattice. Call after tabulate_formula().
  void add_tables_to_graph();

 private:
  struct Columns {
    std::vector<std::array<double, 2>> coordinates;
    std::vector<double> values;
    std::map<NodeId, NodeId> column_nodes;
  };

  Graph& graph_;
  Space& space_;
  Columns points_, modes_;
};

}  // namespace plume
