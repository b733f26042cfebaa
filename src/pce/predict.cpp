#include "pce/predict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/text.hpp"
#include "pce/basis.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

double standardise_input_value(const SurrogateInput& input, double x) {
  return standardise_value(input, input.is_logarithmic ? std::log(x) : x);
}

// Returns an error message if `value` is outside the fitted range, or else an empty string.
std::string describe_range_error(const SurrogateInput& input, double value) {
  const double z = standardise_input_value(input, value);
  const double tolerance = 1e-9 * (input.max_z - input.min_z);
  if (z >= input.min_z - tolerance && z <= input.max_z + tolerance) return {};
  return fmt::format(
      "{} = {} is outside the range {:.6g} to {:.6g} that the surrogate was fitted on", input.name,
      value, unstandardise_value(input, input.min_z), unstandardise_value(input, input.max_z));
}

}  // namespace

std::vector<double> read_points(const Table& table, const Surrogate& surrogate) {
  const std::size_t input_count = surrogate.inputs.size();
  std::vector<std::string> names;
  for (const SurrogateInput& input : surrogate.inputs) names.push_back(input.name);
  std::vector<double> points(table.get_row_count() * input_count, NAN);
  for (std::size_t column = 0; column < table.get_names().size(); ++column) {
    const std::optional<std::size_t> input =
        table.match_column(column, names, "not an input of the surrogate");
    if (!input) continue;
    if (!std::isnan(points[*input]))
      throw_input_error(table.get_header_location(),
                        fmt::format("two columns specify {}", quote_text(names[*input])));
    std::int64_t row = 0;
    for (const double value : table.parse_numbers(column, Table::MissingValuePolicy::reject)) {
      if (const std::string error_message = describe_range_error(surrogate.inputs[*input], value);
          !error_message.empty())
        throw_input_error(table.get_row_location(row), error_message);
      points[row++ * input_count + *input] = value;
    }
  }
  for (std::size_t input = 0; input < input_count; ++input) {
    if (std::isnan(points[input]))
      throw_input_error(
          table.get_header_location(),
          fmt::format("there is no column for the input {}", quote_text(names[input])));
  }
  return points;
}

Prediction evaluate_surrogate(const Surrogate& surrogate, std::span<const double> points) {
  const std::size_t input_count = surrogate.inputs.size();
  if (points.empty() || points.size() % input_count != 0)
    throw InputError(fmt::format("points has {} values; expected a positive multiple of {}",
                                 points.size(), input_count));
  std::vector<double> z;
  for (const double value : points) {
    const SurrogateInput& input = surrogate.inputs[z.size() % input_count];
    if (const std::string error_message = describe_range_error(input, value);
        !error_message.empty())
      throw InputError(error_message);
    z.push_back(standardise_input_value(input, value));
  }
  const std::size_t term_count = surrogate.get_term_count();
  const std::size_t cell_count = surrogate.get_cell_count();
  std::vector<double> basis_values(points.size() / input_count * term_count);
  Basis(surrogate).evaluate_terms(z, nullptr, basis_values.data(),
                                  static_cast<std::int64_t>(term_count), 1);
  const auto compute_row_product = [&](const std::vector<double>& matrix, std::size_t row,
                                       std::size_t point) {
    return std::transform_reduce(&matrix[row * term_count], &matrix[row * term_count] + term_count,
                                 &basis_values[point * term_count], 0.0);
  };
  Prediction prediction;
  for (std::size_t point = 0; point < points.size() / input_count; ++point) {
    double sum_of_squares = 0;
    for (std::size_t row = 0; row < surrogate.covariance_root.size() / term_count; ++row)
      sum_of_squares += std::pow(compute_row_product(surrogate.covariance_root, row, point), 2);
    for (std::size_t cell = 0; cell < cell_count; ++cell) {
      const double value =
          prediction.values.emplace_back(compute_row_product(surrogate.coefficients, cell, point));
      // A Gaussian process's posterior variance excludes the basis truncation error, so add the
      // measured error.
      const double sd = surrogate.noise.empty()
                            ? surrogate.error[cell]
                            : std::hypot(surrogate.error[cell],
                                         surrogate.noise[cell] * std::sqrt(sum_of_squares));
      prediction.sds.push_back(std::isnan(value) ? NAN : sd);
    }
  }
  return prediction;
}

}  // namespace plume
