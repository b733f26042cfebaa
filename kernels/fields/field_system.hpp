// One member's partial differential equations. The states are fields, stored in numbered workspace
// slots as spectra and as grids.
//
// The generated functions initialise_fields, evaluate_nonlinear_term, evaluate_variables,
// bound_unresolved and (for one mode) evaluate_linear_rate call the stages below. The first
// state_count spectra are the fields. initialise_fields writes the initial values to the next
// state_count spectra, and evaluate_nonlinear_term writes the derivatives minus their linear part
// there. evaluate_variables writes the variables to the first variable_count grids.
#pragma once

#include "fields/field_team.hpp"
#include "fields/fourier.hpp"
#include "loop/system.hpp"

namespace plume::kernel {

template <class Equations, class NumberType, class Team, int Degree>
class FieldSystem
    : public System<Equations, NumberType, FieldTeam<Equations, NumberType, Team>, Degree> {
 public:
  using Number = NumberType;
  using Real = RealOf<Number>;
  using Threads = FieldTeam<Equations, Number, Team>;
  using Value = Complex<Number>;

  static constexpr bool is_spatial = true;

  template <class Input>
  PLUME_INLINE FieldSystem(const SolveArguments<Real>& launch, Int64 member,
                           Workspace<Number> workspace, Input get_input)
      : System<Equations, Number, Threads, Degree>(launch, member, workspace, get_input),
        lattice(launch.lattice),
        point_count(lattice.line_count * lattice.width),
        mode_count(lattice.row_count * lattice.column_count),
        memory_layout_(compute_field_layout(lattice, Equations::spectrum_count,
                                            Equations::grid_count, Equations::state_count, Degree,
                                            Threads::thread_count)),
        workspace_(workspace),
        fourier_(workspace.slice_from(memory_layout_.buffers_offset), memory_layout_.buffer_size) {}

  [[nodiscard]] PLUME_INLINE Workspace<Number> get_spectrum(int slot) const {
    return workspace_.slice_from(static_cast<Int64>(slot) * 2 * mode_count);
  }
  [[nodiscard]] PLUME_INLINE Workspace<Number> get_grid(int slot) const {
    return workspace_.slice_from(memory_layout_.grids_offset +
                                 static_cast<Int64>(slot) * point_count);
  }
  [[nodiscard]] PLUME_INLINE Workspace<Number> get_records() const {
    return workspace_.slice_from(memory_layout_.records_offset);
  }
  [[nodiscard]] PLUME_INLINE double get_mode_entry(int column, int mode) const {
    return this->get_table(lattice.mode_columns_offset)[column * mode_count + mode];
  }

  // Each stage's `formula(inputs, out)` writes one number per point, or two per mode.
  template <class Formula>
  PLUME_INLINE void evaluate_on_points(int slot, Formula formula) const {
    Threads::parallel_for(point_count, [&](int point) PLUME_INLINE_LAMBDA {
      get_grid(slot)[point] = evaluate_at_point(point, formula);
    });
  }
  template <class Formula>
  PLUME_INLINE void evaluate_on_modes(int slot, Formula formula) const {
    Threads::parallel_for(mode_count, [&](int mode) PLUME_INLINE_LAMBDA {
      evaluate_at_mode(mode, formula).store(get_spectrum(slot), mode);
    });
  }
  template <class Formula>
  [[nodiscard]] PLUME_INLINE Value evaluate_at_mode(int mode, Formula formula) const {
    Number out[2];
    formula(FormulaInputs<2>{workspace_, this->get_table(lattice.mode_columns_offset), mode,
                             mode_count},
            out);
    return {out[0], out[1]};
  }

  // Evaluates `formula` on the modes and transforms the result to grid `slot`.
  template <class Formula>
  PLUME_INLINE void synthesise_grid(int slot, Formula formula) const {
    evaluate_on_modes(Equations::spectrum_count - 1, formula);
    transform_to_grid(get_spectrum(Equations::spectrum_count - 1), get_grid(slot));
  }

  // Evaluates `formula` on the points and transforms the result to spectrum `slot`. Truncation to
  // the retained modes de-aliases it.
  template <class Formula>
  PLUME_INLINE void analyse_spectrum(int slot, Formula formula) const {
    const int half_length = lattice.length / 2;
    const auto get_extended_value = [&](int line, int i) PLUME_INLINE_LAMBDA {
      if constexpr (Equations::is_periodic)
        return evaluate_at_point(line * lattice.width + i, formula);
      if (i == 0 || i == half_length) return Number(0);
      return evaluate_at_point(i < half_length ? i : lattice.length - i, formula) *
             Number(i < half_length ? 1 : -1);
    };
    const Workspace<Number> partial_transform =
        lattice.line_count == 1 ? get_spectrum(slot)
                                : workspace_.slice_from(memory_layout_.partial_transform_offset);
    const double* roots = this->get_table(lattice.length_roots_offset);
    const Number scale(static_cast<Real>(0.5 / lattice.length / lattice.line_count));
    fourier_.transform_lines(
        lattice.line_count, half_length, roots, 2, lattice.column_count,
        [&](int line, int i) PLUME_INLINE_LAMBDA {
          return Value{get_extended_value(line, 2 * i), get_extended_value(line, 2 * i + 1)};
        },
        [&](int line, int k, auto get_result) PLUME_INLINE_LAMBDA {
          const Value mirror_value = get_result(k == 0 ? 0 : half_length - k).conjugate();
          Value value =
              (get_result(k) + mirror_value -
               ((get_result(k) - mirror_value) * Value::load_pair(roots + 2 * k)).multiply_by_i()) *
              scale;
          if constexpr (!Equations::is_periodic) value.re = Number(0);
          value.store(partial_transform, k * lattice.line_count + line);
        });
    if constexpr (Equations::axis_count == 2)
      transform_columns(partial_transform, get_spectrum(slot));
  }

  // Writes derivative `order` (1 or 2) of grid `source` to grid `slot`, by second-order finite
  // differences on an interval with Dirichlet boundaries.
  PLUME_INLINE void compute_difference(int slot, int source, int order) const {
    const Workspace<Number> f = get_grid(source);
    const Number scale(static_cast<Real>(order == 1 ? 0.5 / lattice.spacing
                                                    : 1 / lattice.spacing / lattice.spacing));
    Threads::parallel_for(point_count, [&](int i) PLUME_INLINE_LAMBDA {
      const int inward_sign = i == 0 ? 1 : -1;
      Number sum;
      if (i > 0 && i + 1 < point_count) {
        sum = order == 1 ? f[i + 1] - f[i - 1] : f[i + 1] - f[i] + (f[i - 1] - f[i]);
      } else if (order == 1) {
        sum = (Number(4) * f[i + inward_sign] - Number(3) * f[i] - f[i + 2 * inward_sign]) *
              Number(inward_sign);
      } else {
        sum = Number(2) * f[i] - Number(5) * f[i + inward_sign] +
              Number(4) * f[i + 2 * inward_sign] - f[i + 3 * inward_sign];
      }
      get_grid(slot)[i] = sum * scale;
    });
  }

  // Trapezoidal mean of grid `source`, on an interval with Dirichlet boundaries.
  PLUME_INLINE void compute_average(int slot, int source) const {
    const Number mean = compute_sum(point_count - 1,
                                    [&](int i) PLUME_INLINE_LAMBDA {
                                      return get_grid(source)[i] + get_grid(source)[i + 1];
                                    }) /
                        Number(static_cast<Real>(2 * (point_count - 1)));
    Threads::parallel_for(point_count,
                          [&](int i) PLUME_INLINE_LAMBDA { get_grid(slot)[i] = mean; });
  }

  // Draws standard normal real and imaginary parts for each mode. Input row 0 holds the key.
  PLUME_INLINE void draw_white_noise(int slot, int random_field_index) const {
    const auto key = convert_to<Rebind<Number, Uint64>>(
        convert_to<Rebind<Number, int>>(this->get_exact_input(0)));
    Threads::parallel_for(mode_count, [&](int mode) PLUME_INLINE_LAMBDA {
      Rebind<Number, float> draws[4];
      draw_four_normals(0, Purpose::fields, key,
                        static_cast<Uint32>(get_mode_entry(mode_id_column, mode)),
                        random_field_index, draws);
      Value{convert_to<Number>(draws[0]),
            convert_to<Number>(draws[1]) *
                Number(static_cast<Real>(get_mode_entry(sign_column, mode)))}
          .store(get_spectrum(slot), mode);
    });
  }

  // The result is bit-identical in every thread.
  template <class Term>
  PLUME_INLINE Number compute_sum(int count, Term get_term) const {
    Number total(0);
    for (int i = Threads::get_thread_index(); i < count; i += Threads::thread_count)
      total = total + get_term(i);
    if constexpr (Threads::thread_count > 1) {
      workspace_[memory_layout_.sums_offset + Threads::get_thread_index()] = total;
      Threads::wait_at_barrier();
      total = Number(0);
      for (int i = 0; i < Threads::thread_count; ++i)
        total = total + workspace_[memory_layout_.sums_offset + i];
      Threads::wait_at_barrier();
    }
    return total;
  }

  PLUME_INLINE void write_save(int save_index) const {
    Equations::evaluate_variables(*this, this->arguments.mesh.saves[save_index].time);
    Int64 row = 0;
    for (int variable = 0; variable < Equations::variable_count; ++variable)
      row += get_variable_size(variable);
    row *= save_index;
    for (int variable = 0; variable < Equations::variable_count;
         row += get_variable_size(variable++))
      Threads::parallel_for(get_variable_size(variable), [&](int i) PLUME_INLINE_LAMBDA {
        this->write_row(this->arguments.batch.values, row + i, get_grid(variable)[i]);
      });
  }

  // Interpolates the variables at the location of data row `row`. Call evaluate_variables first.
  PLUME_INLINE void interpolate_variables(Int64 row, Number* values) const {
    const double* stencil =
        this->get_table(lattice.stencils_offset) + 2 * row * lattice.stencil_size;
    for (int variable = 0; variable < Equations::variable_count; ++variable) {
      values[variable] = Number(0);
      for (int i = 0; i < 2 * lattice.stencil_size; i += 2)
        values[variable] = fma(get_grid(variable)[static_cast<int>(stencil[i])],
                               Number(stencil[i + 1]), values[variable]);
    }
  }

  const Lattice lattice;
  const int point_count, mode_count;

 private:
  // The `inputs` argument of a generated formula.
  template <int PartCount>
  struct FormulaInputs {
    Workspace<Number> slots;
    const double* columns;
    Int64 index, count;

    PLUME_INLINE Number operator[](int input_index) const {
      if (input_index >= first_table_index)
        return Number(
            static_cast<Real>(columns[(input_index - first_table_index) * count + index]));
      return slots[(input_index / PartCount * count + index) * PartCount + input_index % PartCount];
    }
  };

  [[nodiscard]] PLUME_INLINE int get_variable_size(int variable) const {
    return (Equations::uniform_mask >> variable & 1) != 0 ? 1 : point_count;
  }

  template <class Formula>
  PLUME_INLINE Number evaluate_at_point(int point, Formula formula) const {
    Number out[1];
    formula(FormulaInputs<1>{get_grid(0), this->get_table(lattice.point_columns_offset), point,
                             point_count},
            out);
    return out[0];
  }

  PLUME_NOINLINE void transform_columns(Workspace<Number> partial_transform,
                                        Workspace<Number> destination) const {
    const int line_count = lattice.line_count;
    const int row_count = lattice.row_count;
    fourier_.transform_lines(
        lattice.column_count, line_count, this->get_table(lattice.line_roots_offset), 1, row_count,
        [&](int column, int i)
            PLUME_INLINE_LAMBDA { return Value::load(partial_transform, column * line_count + i); },
        [&](int column, int row, auto get_result) PLUME_INLINE_LAMBDA {
          get_result(2 * row < row_count ? row : row + line_count - row_count)
              .store(destination, column * row_count + row);
        });
  }

  // The inverse transform is the forward transform with its results in reverse order.
  PLUME_NOINLINE void transform_to_grid(Workspace<Number> source,
                                        Workspace<Number> destination) const {
    const int line_count = Equations::axis_count == 2 ? lattice.line_count : 1;
    const int row_count = lattice.row_count;
    const int column_count = lattice.column_count;
    const int width = lattice.width;
    const int half_length = lattice.length / 2;
    const Workspace<Number> partial_transform =
        Equations::axis_count == 2 ? workspace_.slice_from(memory_layout_.partial_transform_offset)
                                   : source;
    if constexpr (Equations::axis_count == 2) {
      fourier_.transform_lines(
          column_count, line_count, this->get_table(lattice.line_roots_offset), 1, line_count,
          [&](int column, int i) PLUME_INLINE_LAMBDA {
            if (2 * i > row_count && 2 * (line_count - i) > row_count) return Value::make_zero();
            return Value::load(
                source, column * row_count + (2 * i < row_count ? i : i - line_count + row_count));
          },
          [&](int column, int line, auto get_result) PLUME_INLINE_LAMBDA {
            get_result(line == 0 ? 0 : line_count - line)
                .store(partial_transform, line * column_count + column);
          });
    }
    const double* roots = this->get_table(lattice.length_roots_offset);
    fourier_.transform_lines(
        line_count, half_length, roots, 2, (width + 1) / 2,
        [&](int line, int k) PLUME_INLINE_LAMBDA {
          const Value mode_value = k < column_count
                                       ? Value::load(partial_transform, line * column_count + k)
                                       : Value::make_zero();
          if (k == 0) return Value{mode_value.re, mode_value.re};
          const Value mirror_value =
              half_length - k < column_count
                  ? Value::load(partial_transform, line * column_count + half_length - k)
                        .conjugate()
                  : Value::make_zero();
          return mode_value + mirror_value +
                 ((mode_value - mirror_value) * Value::load_pair(roots + 2 * k).conjugate())
                     .multiply_by_i();
        },
        [&](int line, int j, auto get_result) PLUME_INLINE_LAMBDA {
          const Value pair = get_result(j == 0 ? 0 : half_length - j);
          const bool is_interior = Equations::is_periodic || (j > 0 && 2 * j < half_length);
          destination[line * width + 2 * j] = is_interior ? pair.re : Number(0);
          if (Equations::is_periodic || 2 * j < half_length)
            destination[line * width + 2 * j + 1] =
                Equations::is_periodic || 2 * j + 1 < half_length ? pair.im : Number(0);
        });
  }

  FieldLayout memory_layout_;
  Workspace<Number> workspace_;
  FourierTransform<Number, Threads> fourier_;
};

}  // namespace plume::kernel
