/// @file
/// Polynomial chaos expansion. A cell is one variable at one saved time, indexed [time][variable].
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "plume/output.hpp"
#include "plume/solve.hpp"
#include "plume/surrogate.hpp"

namespace plume {

/// The method by which the statistics of a cell were computed.
enum class StatisticsSource : std::uint8_t {
  expansion,          ///< From the coefficients of the expansion.
  input_independent,  ///< From the validation solves, because the inputs add no variance.
  sampling            ///< By Monte Carlo sampling, because the expansion did not converge.
};

/// The result of pce().
struct PceResult {
  /// The mesh, the device, the timings and the summary. Statistics::count is the number of valid
  /// realisations used. Failure counts refer to Monte Carlo sampling.
  Result run;
  std::vector<StatisticsSource> sources;  ///< [cell]: how its statistics were computed.
  std::vector<double> solver_sd;          ///< [cell]: the standard deviation due to the solver.
  std::vector<double> first_order;        ///< [cell][input]: first-order Sobol indices, or NaN.
  std::vector<double> total_order;        ///< [cell][input]: total-order Sobol indices, or NaN.
  Surrogate surrogate;                    ///< The fitted expansion.

  PceSettings settings;                ///< The settings used, with defaults filled in.
  std::int64_t node_count = 0;         ///< The number of nodes in input space.
  std::int64_t failed_node_count = 0;  ///< The number of nodes whose solve failed.
  std::int64_t validation_count = 0;   ///< The number of independent solves in the error estimate.
  std::int64_t sample_count = 0;       ///< The number of Monte Carlo samples; 0 if none was needed.
  /// The maximum error of a converged cell, relative to its standard deviation due to the inputs.
  double max_error = 0;
  /// The first time at which the expansion did not converge, if any.
  std::optional<double> first_unconverged_time;
  /// The first Monte Carlo cell in which input values too rare to sample contribute over half the
  /// sd.
  std::optional<std::size_t> undersampled_cell;
  std::vector<Score> monte_carlo_scores;  ///< The scores of the Monte Carlo ensemble, if requested.
  /// The time spent on the projection, moments and Sobol indices of the last expansion.
  double fit_seconds = 0;
};

/// An output file for a PceResult.
using PceOutput = Output<PceResult>;

/// Opens an output file for the result of pce().
/// @param file The path. Its extension, .csv or .nc, selects the format.
/// @throws InputError If the extension is unsupported or `file` cannot be written.
std::unique_ptr<PceOutput> open_pce_output(const std::filesystem::path& file);

/// Expands the solution of a problem in its uncertain inputs.
/// @param problem A problem with uncertain inputs.
/// @param options Execution options. `sinks` and `sweep_table` are not used.
/// @return The statistics, the Sobol indices and the surrogate.
/// @throws InputError If `problem` or `options` is invalid.
/// @throws Error If the run produces no result.
PceResult pce(const Problem& problem, const RunOptions& options = {});

}  // namespace plume
