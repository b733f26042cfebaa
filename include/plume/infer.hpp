/// @file
/// Bayesian inference of a problem's parameters.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "plume/output.hpp"
#include "plume/solve.hpp"

namespace plume {

/// The posterior summary of one parameter, over all chains. The diagnostics are rank-normalised.
struct ParameterEstimate {
  Statistics statistics;  ///< The moments and quantiles of the draws.
  double ess_bulk;        ///< The bulk effective sample size.
  double ess_tail;        ///< The tail effective sample size.
  double rhat;            ///< The potential scale reduction factor.
};

/// A region of the posterior that is separated from the others by a region of low density.
struct Mode {
  double weight;                       ///< The posterior probability of the mode.
  std::vector<Statistics> parameters;  ///< [parameter]: statistics within the mode.
};

/// One data column, restricted to the rows in which it has a value.
struct Observations {
  std::string name;              ///< The column name.
  std::vector<double> times;     ///< [row]: the observation times.
  std::vector<double> values;    ///< [row]: the observed values.
  std::vector<Axis> space_axes;  ///< For fields: the spatial coordinates of each row.
  /// [chain][predictive draw][row]: values simulated from the likelihood.
  std::vector<double> replicates;
  /// [chain][predictive draw][row]: the discrepancy term. Empty if the column has none.
  std::vector<double> discrepancy;
};

/// The result of infer().
struct InferResult {
  /// The device, the mesh and the timings. Its inputs are the parameters; its times, variables and
  /// summary are those of the predictive trajectories.
  Result run;
  InferSettings settings;        ///< The settings used, with defaults filled in.
  std::int64_t chain_count = 0;  ///< The number of chains.
  std::int64_t draw_count = 0;   ///< The number of stored draws per chain.

  std::vector<double> values;              ///< [parameter][chain][draw]: the posterior draws.
  std::vector<double> log_density;         ///< [chain][draw], with bounded parameters transformed.
  std::vector<std::int32_t> mode_indices;  ///< [chain][draw]: indices into `modes`.
  std::vector<ParameterEstimate> estimates;  ///< [parameter]: posterior summaries.
  std::vector<Mode> modes;                   ///< In order of decreasing weight.
  bool has_converged = false;                ///< Whether the chains passed the convergence test.

  /// The indices of the draws that have predictive trajectories; the same in every chain.
  std::vector<std::int64_t> predictive_draw_indices;
  std::vector<double> trajectories;        ///< [time][variable][chain][predictive draw].
  std::vector<Observations> observations;  ///< One element per observed column.

  std::int64_t stage_count = 0;     ///< The number of warm-up stages.
  std::int64_t proposal_count = 0;  ///< The number of proposals that produced the draws.
  std::int64_t accepted_count = 0;  ///< The number of those proposals that were accepted.
  std::int64_t failed_count = 0;    ///< The number that were rejected because their solve failed.
  /// The fraction of short random-walk proposals from the posterior whose solves fail, or 0 if it
  /// is at most 0.002. If it is not 0, the draws may omit a part of the posterior.
  double unsolved_fraction = 0;
  /// With SamplerKind::tempering: the inverse temperatures, in decreasing order.
  std::vector<double> inverse_temperatures;
  std::vector<double> swap_rates;  ///< [i]: the swap acceptance rate of levels i and i + 1.
  double warm_up_seconds = 0;      ///< The duration of the warm-up.
};

/// An output file for an InferResult.
using InferOutput = Output<InferResult>;

/// Opens an output file for the result of infer().
/// @param file The path. Its extension, .csv or .nc, selects the format.
/// @throws InputError If the extension is unsupported or `file` cannot be written.
std::unique_ptr<InferOutput> open_infer_output(const std::filesystem::path& file);

/// Samples the posterior distribution of a problem's parameters.
/// @param problem A problem with data and a likelihood.
/// @param options Execution options. `sinks`, `sweep_table` and `should_score` are not used.
/// @return The draws, their diagnostics and the predictive trajectories.
/// @throws InputError If `problem` or `options` is invalid.
/// @throws Error If the run produces no result.
InferResult infer(const Problem& problem, const RunOptions& options = {});

}  // namespace plume
