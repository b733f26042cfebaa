#include "pce/expansion.hpp"

#include <cmath>

#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "ensemble/driver.hpp"
#include "pce/fit.hpp"
#include "pce/scheme.hpp"
#include "pce/surrogate_sampler.hpp"
#include "pce/surrogate_validator.hpp"
#include "pce/tail_validator.hpp"
#include "pce/variances.hpp"
#include "reference/scores.hpp"

namespace plume {
namespace {

// A cell whose error / sd exceeds this limit has not converged.
constexpr double max_relative_error = 0.02;

// Selects an independent digital shift for each Sobol sequence.
enum SobolStream : std::uint8_t { fitting, validation, quantiles };

struct FitCandidate {
  PceSettings settings;
  Surrogate surrogate;
  VarianceDecomposition variances;
  std::vector<double> errors;  // [cell]: error / sd, excluding solver noise and rounding
  std::int64_t node_count = 0, failed_node_count = 0;
  // The sum of log(error / target_error_), clamped, over the input-dependent cells, plus 2 for each
  // that exceeds max_relative_error.
  double error_score = 0;
  double seconds = 0;
};

class ExpansionBuilder {
 public:
  ExpansionBuilder(RunSession& session, MethodSequence& methods, const ExpansionPlan& plan)
      : session_(session),
        methods_(methods),
        options_(session.get_options()),
        timings_(session.get_timings()),
        germs_(plan.germs),
        target_error_(plan.target_error),
        shape_(session.get_shape()),
        solver_(session, methods, germs_),
        validator_(solver_, germs_, get_seed(validation)),
        tail_validator_(solver_, session.get_model(), germs_, get_seed(validation)) {
    result_.validation_count = validator_.get_solve_count();
    result_.solver_sd = validator_.get_solver_sd();
    find_input_independent_cells();
  }

  FitCandidate select_best_fit(const std::vector<FitScheme>& schemes) {
    FitCandidate best_fit = fit_candidate(schemes.front());
    int stall_count = 0;  // odd degrees do not improve the fit of an even function
    for (std::size_t i = 1; i < schemes.size() && best_fit.error_score > 0 && stall_count < 3;
         ++i) {
      FitCandidate candidate = fit_candidate(schemes[i]);
      const bool is_better = candidate.error_score < best_fit.error_score;
      stall_count = candidate.error_score < 0.99 * best_fit.error_score ? 0 : stall_count + 1;
      if (is_better) best_fit = std::move(candidate);
    }
    return best_fit;
  }

  Expansion finalise_result(FitCandidate best_fit, const Reference& reference) {
    result_.settings = best_fit.settings;
    result_.node_count = best_fit.node_count;
    result_.failed_node_count = best_fit.failed_node_count;
    result_.fit_seconds = best_fit.seconds;
    for (std::size_t cell = 0; cell < best_fit.errors.size(); ++cell) {
      if (result_.sources[cell] == StatisticsSource::input_independent) continue;
      if (best_fit.errors[cell] <= max_relative_error) {
        result_.max_error = std::max(result_.max_error, best_fit.errors[cell]);
      } else {
        result_.sources[cell] = StatisticsSource::sampling;
        if (!result_.first_unconverged_time)
          result_.first_unconverged_time = shape_.times[cell / shape_.variables.size()];
      }
    }
    if (result_.first_unconverged_time || options_.should_score) {
      ensemble_ = run_ensemble(session_, methods_);
      if (!Communicator(options_.ranks).is_root()) return {};
      result_.sample_count = shape_.realisation_count;
      result_.undersampled_cell = find_undersampled_cell();
      if (options_.should_score)
        result_.monte_carlo_scores = compute_scores(shape_, ensemble_.summary, reference);
    }
    time_call(timings_.statistics, [&] { summarise_cells(best_fit); });
    result_.surrogate = std::move(best_fit.surrogate);
    return {std::move(result_), std::move(ensemble_)};
  }

 private:
  [[nodiscard]] std::uint64_t get_seed(SobolStream stream) const {
    return 3 * methods_.get_primary_method().pilot.configuration.noise_parameters.seed + stream;
  }
  [[nodiscard]] double estimate_rounding_error(std::size_t cell) const {
    const double epsilon = shape_.precision == Precision::single_precision
                               ? kernel::epsilon<float>
                               : kernel::epsilon<double>;
    return 4 * epsilon * std::abs(validator_.get_summary()[cell].mean);
  }

  // The largest absolute mean of each variable over time.
  [[nodiscard]] std::vector<double> get_variable_magnitudes() const {
    std::vector<double> magnitudes(shape_.variables.size());
    for (std::size_t cell = 0; const Statistics& statistics : validator_.get_summary()) {
      double& magnitude = magnitudes[cell++ % magnitudes.size()];
      magnitude = std::fmax(magnitude, std::abs(statistics.mean));
    }
    return magnitudes;
  }

  // Returns the first Monte Carlo cell in which the tail points with a total weight of
  // 3 / realisation_count contribute more than 0.5 sd and 1e-3 of the variable's magnitude.
  [[nodiscard]] std::optional<std::size_t> find_undersampled_cell() const {
    const std::vector<double> magnitudes = get_variable_magnitudes();
    const std::vector<Statistics>& sample_summary = ensemble_.summary;
    const std::vector<double> tail_deviations = tail_validator_.measure_deviations(
        sample_summary, 3 / static_cast<double>(shape_.realisation_count));
    for (std::size_t cell = 0; cell < tail_deviations.size(); ++cell) {
      const double sd =
          std::min(sample_summary[cell].sd,
                   std::hypot(validator_.get_summary()[cell].sd, tail_deviations[cell]));
      if (result_.sources[cell] == StatisticsSource::sampling &&
          tail_deviations[cell] > std::max(0.5 * sd, 1e-3 * magnitudes[cell % magnitudes.size()]))
        return cell;
    }
    return std::nullopt;
  }

  // Marks as StatisticsSource::input_independent the cells in which the inputs add no variance and
  // solver_sd is at most max_relative_error of the variable's magnitude. The second condition
  // excludes chaotic systems, where the variance saturates although the inputs have an effect. Also
  // sets is_noisy_.
  void find_input_independent_cells() {
    const std::vector<Statistics>& validation_summary = validator_.get_summary();
    const std::vector<double> magnitudes = get_variable_magnitudes();
    const std::vector<double> tail_deviations =
        tail_validator_.measure_deviations(validation_summary, /*max_probability=*/1);
    for (std::size_t cell = 0; cell < validation_summary.size(); ++cell) {
      const double noise_sd = result_.solver_sd[cell];
      const bool is_input_independent =
          validation_summary[cell].count == validator_.get_solve_count() &&
          validation_summary[cell].sd <= 1.15 * noise_sd + estimate_rounding_error(cell) &&
          tail_deviations[cell] <= std::max(noise_sd + estimate_rounding_error(cell),
                                            1e-6 * magnitudes[cell % magnitudes.size()]) &&
          noise_sd <= max_relative_error * magnitudes[cell % magnitudes.size()];
      result_.sources.push_back(is_input_independent ? StatisticsSource::input_independent
                                                     : StatisticsSource::expansion);
      is_noisy_ |= !is_input_independent &&
                   noise_sd > 0.1 * max_relative_error * validation_summary[cell].sd;
    }
  }

  FitCandidate fit_candidate(const FitScheme& scheme) {
    FitCandidate candidate{.settings = scheme.settings,
                           .surrogate = {.kind = scheme.settings.surrogate,
                                         .times = shape_.times,
                                         .variables = shape_.variables.elements,
                                         .orders = scheme.orders}};
    Surrogate& surrogate = candidate.surrogate;
    for (const Germ& germ : germs_.random_germs) surrogate.inputs.push_back(germ.get_input());
    const Design design = scheme.build_design(germs_.random_germs, get_seed(fitting));
    // If solver noise is significant, 100 solves per term reduce it by a factor of 10.
    const std::int64_t target_replicate_count =
        std::min<std::int64_t>(100 * std::ssize(scheme.orders) / std::ssize(germs_.random_germs),
                               50'000) /
        design.get_node_count();
    candidate.settings.replicate_count = candidate.settings.replicate_count.value_or(
        is_noisy_ ? std::max<std::int64_t>(target_replicate_count, 1) : 1);
    candidate.node_count = design.get_node_count();
    candidate.failed_node_count =
        fit_surrogate(surrogate, solver_, design, candidate.settings, candidate.seconds);
    candidate.variances = time_call(
        candidate.seconds, [&] { return compute_variances(surrogate, germs_.random_germs); });
    timings_.statistics += candidate.seconds;
    surrogate.error =
        time_call(timings_.statistics, [&] { return validator_.measure_errors(surrogate); });

    const std::vector<double> tail_errors =
        time_call(timings_.statistics, [&] { return tail_validator_.measure_errors(surrogate); });

    for (std::size_t cell = 0; cell < surrogate.get_cell_count(); ++cell) {
      surrogate.error[cell] = std::hypot(surrogate.error[cell], tail_errors[cell]);
      // Subtract the contribution of solver noise to the error estimate. Divide by the smaller of
      // two sd estimates, because a divergent expansion overestimates the sd.
      const double excess_error =
          surrogate.error[cell] - 0.35 * result_.solver_sd[cell] - estimate_rounding_error(cell);
      const double error = excess_error <= 0
                               ? 0
                               : excess_error / std::min(candidate.variances.sd[cell],
                                                         2 * validator_.get_summary()[cell].sd);
      // A cell whose solver_sd exceeds half of its total sd does not count as converged.
      const bool is_noise_dominated =
          result_.solver_sd[cell] > 0.5 * validator_.get_summary()[cell].sd;
      candidate.errors.push_back(std::isnan(error) || is_noise_dominated ? HUGE_VAL : error);
      if (result_.sources[cell] == StatisticsSource::input_independent) continue;
      candidate.error_score +=
          std::log(std::clamp(candidate.errors.back(), target_error_, 10.0) / target_error_) +
          (candidate.errors.back() > max_relative_error ? 2 : 0);
    }
    return candidate;
  }

  // Merges the expansion's statistics with the Monte Carlo statistics, and sets the coefficients of
  // unconverged cells to NaN.
  void summarise_cells(FitCandidate& best_fit) {
    Surrogate& surrogate = best_fit.surrogate;
    const std::size_t input_count = germs_.random_germs.size();
    std::vector<Statistics> summary = sample_surrogate(solver_.get_device(), surrogate, germs_,
                                                       result_.solver_sd, get_seed(quantiles));
    for (std::size_t cell = 0; cell < summary.size(); ++cell) {
      if (result_.sources[cell] == StatisticsSource::expansion) {
        summary[cell].mean = best_fit.variances.mean[cell];
        summary[cell].sd = std::hypot(best_fit.variances.sd[cell], result_.solver_sd[cell]);
        summary[cell].count = best_fit.node_count * best_fit.settings.replicate_count.value();
        continue;
      }
      const bool is_input_independent =
          result_.sources[cell] == StatisticsSource::input_independent;
      summary[cell] =
          is_input_independent ? validator_.get_summary()[cell] : ensemble_.summary[cell];
      result_.solver_sd[cell] = std::fmin(result_.solver_sd[cell], summary[cell].sd);
      std::fill_n(&best_fit.variances.first_order[cell * input_count], input_count, NAN);
      std::fill_n(&best_fit.variances.total_order[cell * input_count], input_count, NAN);
      std::fill_n(&surrogate.coefficients[cell * surrogate.get_term_count()],
                  surrogate.get_term_count(), is_input_independent ? 0 : NAN);
      if (!is_input_independent) continue;
      surrogate.coefficients[cell * surrogate.get_term_count()] = summary[cell].mean;
      surrogate.error[cell] = 0;
      if (!surrogate.noise.empty()) surrogate.noise[cell] = 0;
    }
    ensemble_.summary = std::move(summary);
    result_.first_order = std::move(best_fit.variances.first_order);
    result_.total_order = std::move(best_fit.variances.total_order);
  }

  RunSession& session_;
  MethodSequence& methods_;
  const RunOptions& options_;
  Timings& timings_;
  const GermSet& germs_;
  double target_error_;
  Shape shape_;
  PceResult result_;
  EnsembleSummary ensemble_;
  NodeSolver solver_;
  SurrogateValidator validator_;
  TailValidator tail_validator_;
  bool is_noisy_ = false;
};

GermSet build_germs(const Problem& problem, const Model& model) {
  for (const Event& event : problem.events) {
    if (!event.stop_condition.text.empty())
      throw_input_error(
          event.location,
          "pce does not support a stop condition, because it requires every realisation at "
          "every saved time; use solve");
  }
  if (const auto& space = model.pde; space && space->random_field_count > 0)
    throw_input_error({problem.source},
                      "pce does not support a random field, which has too many inputs; use solve");
  return GermSet(model);
}

}  // namespace

ExpansionPlan::ExpansionPlan(const Problem& problem, const Model& model)
    : germs(build_germs(problem, model)),
      schemes(build_schemes(problem.pce, germs.random_germs.size(),
                            model.output.times.size() * model.output.variables.size())),
      target_error(problem.pce.target_error.value_or(1e-4)) {}

std::int64_t ExpansionPlan::estimate_solve_count() const {
  return std::llround(schemes[schemes.size() / 2].node_count) + 2048;
}

Expansion compute_expansion(RunSession& session, MethodSequence& methods, const ExpansionPlan& plan,
                            const Reference& reference) {
  ExpansionBuilder builder(session, methods, plan);
  return builder.finalise_result(builder.select_best_fit(plan.schemes), reference);
}

}  // namespace plume
