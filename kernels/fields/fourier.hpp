// Fast Fourier transforms of any length, in Stockham's self-sorting form. Each SIMD lane computes
// an independent transform, so no lane shuffles are needed.
#pragma once

#include "abi/solve_arguments.hpp"

namespace plume::kernel {

template <class Number>
struct Complex {
  Number re, im;

  static PLUME_INLINE Complex make_zero() { return {Number(0), Number(0)}; }
  // Reads the real and imaginary parts from pair[0] and pair[1].
  static PLUME_INLINE Complex load_pair(const double* pair) {
    return {Number(static_cast<RealOf<Number>>(pair[0])),
            Number(static_cast<RealOf<Number>>(pair[1]))};
  }
  static PLUME_INLINE Complex load(Workspace<Number> pairs, Int64 i) {
    return {pairs[2 * i], pairs[2 * i + 1]};
  }
  PLUME_INLINE void store(Workspace<Number> pairs, Int64 i) const {
    pairs[2 * i] = re;
    pairs[2 * i + 1] = im;
  }

  PLUME_INLINE Complex operator+(const Complex& b) const { return {re + b.re, im + b.im}; }
  PLUME_INLINE Complex operator-(const Complex& b) const { return {re - b.re, im - b.im}; }
  PLUME_INLINE Complex operator*(const Number& b) const { return {re * b, im * b}; }
  PLUME_INLINE Complex operator*(const Complex& b) const {
    return {fma(re, b.re, -(im * b.im)), fma(re, b.im, im * b.re)};
  }
  [[nodiscard]] PLUME_INLINE Complex conjugate() const { return {re, -im}; }
  [[nodiscard]] PLUME_INLINE Complex multiply_by_i() const { return {-im, re}; }
  [[nodiscard]] PLUME_INLINE Number get_squared_norm() const { return fma(re, re, im * im); }
};

template <class Number, class Team>
class FourierTransform {
 public:
  using Value = Complex<Number>;

  PLUME_INLINE FourierTransform(Workspace<Number> buffers, Int64 buffer_size)
      : first_buffer_(buffers), second_buffer_(buffers.slice_from(buffer_size)) {}

  // Computes `line_count` forward transforms of `size` values, read from load_input(line, i). Calls
  // store_output(line, k, get_result) for each k below `result_count`, where get_result(j) is
  // result j. Every `root_step`-th entry of `roots` is a power of exp(-2 pi i / size).
  template <class Load, class Store>
  PLUME_INLINE void transform_lines(int line_count, int size, const double* roots, int root_step,
                                    int result_count, Load load_input, Store store_output) const {
    // A single thread transforms one line at a time, so that the line stays in cache.
    const int batch_size = Team::thread_count == 1 ? 1 : line_count;
    for (int first_line = 0; first_line < line_count; first_line += batch_size) {
      Team::parallel_for(1, batch_size, size, [&](int, int line, int i) PLUME_INLINE_LAMBDA {
        load_input(first_line + line, i).store(first_buffer_, line * size + i);
      });
      const Workspace<Number> result =
          run_passes(batch_size, size, roots, root_step, first_buffer_, second_buffer_);
      Team::parallel_for(1, batch_size, result_count,
                         [&](int, int line, int k) PLUME_INLINE_LAMBDA {
                           store_output(first_line + line, k, [&](int j) PLUME_INLINE_LAMBDA {
                             return Value::load(result, line * size + j);
                           });
                         });
    }
  }

 private:
  // One pass: maps `radix` values at stride `size / radix` to `radix` values at stride
  // `run_length`.
  struct Pass {
    Workspace<Number> source, destination;
    int size, radix, run_length;
    const double* roots;
    int root_step;

    [[nodiscard]] PLUME_INLINE Value get_root(Int64 power) const {
      return Value::load_pair(roots + 2 * power * root_step);
    }

    // Calls butterfly(get_input, set_output): get_input(j) reads input j, and set_output(k, value)
    // writes output k.
    template <class Butterfly>
    PLUME_INLINE void for_each_butterfly(int line_count, Butterfly butterfly) const {
      const Int64 input_stride = size / radix;
      Team::parallel_for(
          Team::thread_count == 1 ? 1 : line_count, size / radix / run_length, run_length,
          [&](int line, int p, int q) PLUME_INLINE_LAMBDA {
            const Int64 twiddle_power = static_cast<Int64>(p) * run_length;
            const Workspace<Number> input =
                source.slice_from(2 * (line * size + twiddle_power + q));
            const Workspace<Number> output =
                destination.slice_from(2 * (line * size + twiddle_power * radix + q));
            butterfly([&](Int64 j)
                          PLUME_INLINE_LAMBDA { return Value::load(input, j * input_stride); },
                      [&](Int64 k, const Value& value) PLUME_INLINE_LAMBDA {
                        (k == 0 || p == 0 ? value : value * get_root(k * twiddle_power))
                            .store(output, k * run_length);
                      });
          });
    }
  };

  template <class SetOutput>
  static PLUME_INLINE void apply_radix4(const Value& a, const Value& b, const Value& c,
                                        const Value& d, SetOutput set_output) {
    const Value rotated_difference = (b - d).multiply_by_i();
    set_output(0, (a + c) + (b + d));
    set_output(1, (a - c) - rotated_difference);
    set_output(2, (a + c) - (b + d));
    set_output(3, (a - c) + rotated_difference);
  }

  template <class GetInput, class SetOutput>
  static PLUME_INLINE void apply_radix8(GetInput get_input, SetOutput set_output) {
    const Number sqrt_half(static_cast<RealOf<Number>>(0.7071067811865476));
    Value odd_terms[4];
    apply_radix4(get_input(1), get_input(3), get_input(5), get_input(7),
                 [&](int k, const Value& value) PLUME_INLINE_LAMBDA { odd_terms[k] = value; });
    odd_terms[1] = (odd_terms[1] - odd_terms[1].multiply_by_i()) * sqrt_half;
    odd_terms[2] = {odd_terms[2].im, -odd_terms[2].re};
    odd_terms[3] = (odd_terms[3] + odd_terms[3].multiply_by_i()) * -sqrt_half;
    apply_radix4(get_input(0), get_input(2), get_input(4), get_input(6),
                 [&](int k, const Value& even_term) PLUME_INLINE_LAMBDA {
                   set_output(k, even_term + odd_terms[k]);
                   set_output(k + 4, even_term - odd_terms[k]);
                 });
  }

  // Returns the buffer that holds the result.
  static PLUME_NOINLINE Workspace<Number> run_passes(int line_count, int size, const double* roots,
                                                     int root_step, Workspace<Number> source,
                                                     Workspace<Number> destination) {
    for (int run_length = 1, remaining_size = size; remaining_size > 1;) {
      int radix =
          remaining_size % 8 == 0 && remaining_size != 16 ? 8 : (remaining_size % 4 == 0 ? 4 : 2);
      while (remaining_size % radix != 0) ++radix;
      const Pass pass{source, destination, size, radix, run_length, roots, root_step};
      if (radix == 8) {
        pass.for_each_butterfly(line_count,
                                [](auto get_input, auto set_output)
                                    PLUME_INLINE_LAMBDA { apply_radix8(get_input, set_output); });
      } else if (radix == 4) {
        pass.for_each_butterfly(
            line_count, [](auto get_input, auto set_output) PLUME_INLINE_LAMBDA {
              apply_radix4(get_input(0), get_input(1), get_input(2), get_input(3), set_output);
            });
      } else {
        pass.for_each_butterfly(line_count, [&](auto get_input,
                                                auto set_output) PLUME_INLINE_LAMBDA {
          for (int k = 0; k < radix; ++k) {
            Value sum = get_input(0);
            for (int j = 1, power = k; j < radix; ++j, power -= power + k < radix ? -k : radix - k)
              sum = sum + get_input(j) * pass.get_root(power * (size / radix));
            set_output(k, sum);
          }
        });
      }
      source = pass.destination;
      destination = pass.source;
      run_length *= radix;
      remaining_size /= radix;
    }
    return source;
  }

  Workspace<Number> first_buffer_, second_buffer_;
};

}  // namespace plume::kernel
