// The grid and the modes of a partial differential equation. The host sizes launches from these.
#pragma once

#include "base/platform.hpp"

namespace plume::kernel {

// Points are [line][width], and modes [column][row]. An interval with Dirichlet boundaries is half
// of a periodic interval on which every field is odd.
struct Lattice {
  int line_count;               // transform length on the first axis; 1 if there is only one axis
  int length;                   // transform length on the last axis
  int width;                    // number of retained points on the last axis
  int row_count, column_count;  // number of retained modes on the first and last axes
  double spacing, span;         // point spacing on the last axis; end time minus start time

  // Offsets into ProgramArguments::tables.
  int point_columns_offset, mode_columns_offset;  // [column][point] and [column][mode]
  int line_roots_offset, length_roots_offset;     // roots of unity, as (real, imaginary) pairs
  int stencils_offset, stencil_size;              // [row of the data][stencil_size][point, weight]
};

// The columns that every table of modes starts with.
enum ModeColumn : unsigned char {
  multiplicity_column,  // number of modes of the full plane that this mode represents
  error_weight_column,  // weight of the mode in the spatial error estimate
  noise_weight_column,  // weight of the mode in the draws that model the spatial error
  mode_id_column,       // equal on every grid, and for a mode and its conjugate
  sign_column,          // -1 for conjugate modes that are also stored
  fixed_mode_column_count
};

// In generated code, input indices from this value on refer to table columns.
inline constexpr int first_table_index = 1024;

// The number of elements that the stepper stores for one mode of one field.
PLUME_INLINE constexpr int get_mode_record_size(int degree) { return 2 * (2 * degree + 5); }

// Offsets and sizes within a realisation's workspace, in elements.
struct FieldLayout {
  Int64 grids_offset, partial_transform_offset, buffers_offset, buffer_size, sums_offset,
      records_offset, size;
};

PLUME_INLINE constexpr FieldLayout compute_field_layout(const Lattice& lattice, int spectrum_count,
                                                        int grid_count, int field_count, int degree,
                                                        int team_size) {
  const Int64 mode_count = static_cast<Int64>(lattice.row_count) * lattice.column_count;
  const Int64 max_line_size =
      2 * lattice.line_count > lattice.length ? 2 * lattice.line_count : lattice.length;
  FieldLayout layout{};
  layout.grids_offset = 2 * spectrum_count * mode_count;
  layout.partial_transform_offset =
      layout.grids_offset + static_cast<Int64>(grid_count) * lattice.line_count * lattice.width;
  layout.buffers_offset =
      layout.partial_transform_offset + 2 * lattice.line_count * lattice.column_count;
  layout.buffer_size =
      team_size == 1 ? max_line_size : static_cast<Int64>(lattice.line_count) * lattice.length;
  layout.sums_offset = layout.buffers_offset + 2 * layout.buffer_size;
  layout.records_offset = layout.sums_offset + team_size;
  layout.size = layout.records_offset + field_count * mode_count * get_mode_record_size(degree);
  return layout;
}

}  // namespace plume::kernel
