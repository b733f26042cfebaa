// The domain of a partial differential equation, and its equations as stages over points and modes.
#pragma once

#include <array>
#include <vector>

#include "abi/lattice.hpp"
#include "expression/graph.hpp"
#include "plume/result.hpp"

namespace plume {

// The operation of an Op::spatial node. The node's index is one of these values plus an offset: the
// order of a derivative, or the index of a random field.
enum SpatialOp : std::uint8_t {
  first_axis_derivative = 0,
  second_axis_derivative = 16,
  laplacian = 32,
  inverse_laplacian,
  spatial_mean,
  random_field = 64
};

// A call to one of the functions in kernels/fields/field_system.hpp.
struct Stage {
  enum class Kind : std::uint8_t {
    evaluate_on_points,
    evaluate_on_modes,
    synthesise,
    analyse,
    difference,
    average,
    white_noise
  };

  Kind kind;
  int slot;
  std::vector<NodeId> formula;
  std::vector<int> integer_arguments;  // for stages without a formula
};

// Before the stages are built, the graph's states are the fields, the coordinates, the wavenumber
// norm, and the fields at the previous knot.
struct Space {
  std::vector<Axis> axes;
  std::vector<double> lengths;
  bool is_periodic = true;
  int field_count = 0, random_field_count = 0;
  std::vector<std::array<NodeId, 2>> boundary_values;  // Dirichlet values of each field

  kernel::Lattice lattice{};
  std::vector<Stage> initial_stages, derivative_stages, output_stages, bound_stages;
  std::vector<NodeId> linear_rates;  // real and imaginary parts of each field's rate
  bool has_real_rates = true;
  int spectrum_count = 0, grid_count = 0;
  std::vector<NodeId> variable_nodes;  // each variable's node before stages are built
  std::vector<bool> is_uniform;        // whether each variable is constant in space

  [[nodiscard]] int get_point_count() const { return lattice.line_count * lattice.width; }
  [[nodiscard]] int get_mode_count() const { return lattice.row_count * lattice.column_count; }
  [[nodiscard]] int get_wavenumber_state() const { return field_count + 2; }
  [[nodiscard]] int get_previous_state(int field) const { return field_count + 3 + field; }
  [[nodiscard]] double get_coordinate(std::size_t axis, int point) const {
    return axes[axis]
        .coordinates[axis + 1 == axes.size() ? point % lattice.width : point / lattice.width];
  }
  // The integer mode numbers of `mode` along each axis.
  [[nodiscard]] std::array<int, 2> get_mode_numbers(int mode) const {
    const int row = mode % lattice.row_count;
    if (axes.size() == 1) return {mode, 0};
    return {2 * row < lattice.row_count ? row : row - lattice.row_count, mode / lattice.row_count};
  }
  [[nodiscard]] double get_wavenumber(std::size_t axis, double mode_number) const;

  // The indices of the grid points around `target`, with their interpolation weights.
  [[nodiscard]] std::vector<std::pair<int, double>> compute_stencil(
      std::span<const double> target) const;
};

}  // namespace plume
