/// @file
/// Surrogate models that pce() fits, and their evaluation.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "plume/settings.hpp"

namespace plume {

/// An uncertain input x, standardised as z = (x - centre) / scale or z = (log x - centre) / scale.
/// Its orthonormal polynomials satisfy
/// beta[k + 1] p[k + 1] = (z - alpha[k]) p[k] - beta[k] p[k - 1].
struct SurrogateInput {
  std::string name;             ///< The name of the input.
  bool is_logarithmic = false;  ///< Whether z is computed from log x.
  double centre = 0;            ///< The offset of the standardisation.
  double scale = 1;             ///< The divisor of the standardisation.
  /// The lower end of the support of z if it is within 3 of the 1e-6 quantile, or else that
  /// quantile.
  double min_z = 0;
  double max_z = 0;           ///< Like `min_z`, for the upper end and the 1 - 1e-6 quantile.
  std::vector<double> alpha;  ///< The diagonal recurrence coefficients.
  std::vector<double> beta;   ///< The off-diagonal recurrence coefficients.
};

/// A model of every cell as a sum of terms, each a product of functions of single inputs. A cell is
/// one variable at one saved time, indexed [time][variable].
struct Surrogate {
  SurrogateKind kind = SurrogateKind::polynomial;  ///< The type of model.
  std::vector<SurrogateInput> inputs;              ///< The uncertain inputs.
  std::vector<double> times;                       ///< The saved times.
  std::vector<std::string> variables;              ///< The labels of the variables.
  std::vector<std::int32_t> orders;  ///< [term][input]: multi-indices. Term 0 is the constant.
  std::vector<double> coefficients;  ///< [cell][term]; NaN where the expansion did not converge.
  std::vector<double> error;         ///< [cell]: RMS error against independent solves.
  /// [cell]: a Gaussian process's posterior sd is noise[cell] * |covariance_root * v|, where v is
  /// the vector of the terms' values. Empty for a polynomial.
  std::vector<double> noise;
  std::vector<double> covariance_root;  ///< [term][term]; see `noise`.

  /// @return The number of terms. `inputs` must not be empty.
  [[nodiscard]] std::size_t get_term_count() const { return orders.size() / inputs.size(); }
  /// @return The number of cells.
  [[nodiscard]] std::size_t get_cell_count() const { return times.size() * variables.size(); }
};

/// The output of a surrogate at several points.
struct Prediction {
  std::vector<double> values;  ///< [point][cell]: the predicted values.
  std::vector<double> sds;     ///< [point][cell]: their standard deviations.
};

/// Evaluates `surrogate` at several points.
/// @param surrogate From pce() or read_surrogate().
/// @param points [point][input]: values of x, not standardised.
/// @throws InputError If the size of `points` is not a positive multiple of the input count, or a
///   point is outside the range of an input.
Prediction evaluate_surrogate(const Surrogate& surrogate, std::span<const double> points);

/// Reads a surrogate.
/// @param file A NetCDF result of `plume pce`.
/// @throws InputError If `file` cannot be read or contains no valid surrogate.
Surrogate read_surrogate(const std::filesystem::path& file);

/// Evaluates `surrogate` at each row of a table, and writes the predictions as CSV.
/// @param surrogate From pce() or read_surrogate().
/// @param table The path of a table with one column per input.
/// @param output The path of the CSV file, with the extension .csv.
/// @throws InputError If `table` is invalid or `output` cannot be written.
void predict_table(const Surrogate& surrogate, const std::filesystem::path& table,
                   const std::filesystem::path& output);

}  // namespace plume
