#include "infer/warm_up.hpp"

#include <algorithm>
#include <cmath>

#include "infer/mode_search.hpp"

namespace plume {
namespace {

using Eigen::ArrayXd;
using kernel::likelihood_row;

ArrayXd compute_finite_mask(const Population& members) {
  return (members[likelihood_row] + members[kernel::prior_row]).isFinite().cast<double>();
}

ArrayXd compute_weights(const Population& members, double increment) {
  const ArrayXd log_likelihoods =
      (compute_finite_mask(members) > 0).select(members[likelihood_row], -HUGE_VAL);
  return (compute_finite_mask(members) > 0)
      .select((increment * (log_likelihoods - log_likelihoods.maxCoeff())).max(-700).exp(), 0);
}

// Returns the inverse temperature increment, at most max_increment, that halves the effective
// sample size.
double select_increment(const Population& members, double max_increment) {
  const double target_effective_size = compute_finite_mask(members).sum() / 2;
  const auto meets_target = [&](double increment) {
    const ArrayXd weights = compute_weights(members, increment);
    return std::pow(weights.sum(), 2) >= target_effective_size * weights.square().sum();
  };
  if (meets_target(max_increment)) return max_increment;
  double min_log_increment = -300;
  double max_log_increment = std::log10(max_increment);
  while (max_log_increment - min_log_increment > 0.02)
    (meets_target(std::pow(10, (min_log_increment + max_log_increment) / 2)) ? min_log_increment
                                                                             : max_log_increment) =
        (min_log_increment + max_log_increment) / 2;
  return std::pow(10, min_log_increment);
}

// Systematic resampling.
Population resample_members(const Population& members, const ArrayXd& weights,
                            Eigen::Index member_count, std::mt19937_64& generator) {
  std::vector<Eigen::Index> indices;
  const double spacing = weights.sum() / static_cast<double>(member_count);
  double offset = spacing * std::uniform_real_distribution(0.001, 0.999)(generator);
  for (Eigen::Index i = 0; i < members.size(); ++i) {
    offset -= weights[i];
    while (offset < 0 && std::ssize(indices) < member_count) {
      indices.push_back(i);
      offset += spacing;
    }
  }
  return members.select_members(indices);
}

class Annealer {
 public:
  Annealer(InferenceEngine& engine, Eigen::Index population_size, Eigen::Index chain_count)
      : engine_(engine), population_size_(population_size), chain_count_(chain_count) {}

  WarmUpResult run_warm_up() && {
    initialise_population();
    anneal_to_posterior();
    rebuild_mesh(/*is_final=*/true);
    anneal_to_posterior();
    run_stage(/*increment=*/0);
    if (const auto missed_members = find_missed_modes(engine_, level_, population_size_ / 4 + 1)) {
      // Jumps between mixture components then equilibrate the mode weights.
      Eigen::MatrixXd combined_table(population_size_ + missed_members->size(),
                                     missed_members->table.cols());
      combined_table << level_.members.table, missed_members->table;
      level_.members.table = combined_table;
      rebuild_mesh(/*is_final=*/true);
      anneal_to_posterior();
      for (int round = 0; round < 4; ++round) {
        if (!stages_.empty() && stages_.back().inverse_temperature == 1) stages_.pop_back();
        run_stage(/*increment=*/0);
      }
    }
    return {std::move(level_), std::move(stages_)};
  }

 private:
  void initialise_population() {
    level_.members = engine_.draw_from_prior(population_size_);
    level_.step_size = 2 / std::sqrt(level_.members.unknown_count);
    rebuild_mesh(/*is_final=*/false);
    Eigen::Index draw_count = population_size_;
    for (; compute_finite_mask(level_.members).sum() < 32 && draw_count < 64 * population_size_;
         draw_count += population_size_) {
      TemperatureLevel extra_level{engine_.draw_from_prior(population_size_)};
      engine_.recompute_densities(extra_level);
      Eigen::MatrixXd combined_table(level_.members.size() + population_size_,
                                     extra_level.members.table.cols());
      combined_table << level_.members.table, extra_level.members.table;
      level_.members.table = combined_table;
    }
    if (compute_finite_mask(level_.members).sum() == 0) {
      throw Error("the likelihood is zero, or the solve fails, at each of " +
                  std::to_string(draw_count) +
                  " draws from the prior; check that the likelihood's arguments are valid at every "
                  "row, and narrow the priors");
    }
  }

  void rebuild_mesh(bool is_final) {
    const double factor = engine_.rebuild_mesh(level_, is_final);
    level_.inverse_temperature = std::min(1.0, level_.inverse_temperature * factor);
    for (TemperatureLevel& earlier_stage : stages_) earlier_stage.inverse_temperature *= factor;
    std::erase_if(stages_, [&](const TemperatureLevel& earlier_stage) {
      return earlier_stage.inverse_temperature > level_.inverse_temperature;
    });
    mesh_inverse_temperature_ = level_.inverse_temperature;
    if (level_.inverse_temperature > 0 && compute_finite_mask(level_.members).sum() == 0)
      throw Error("every solve of the warm-up's population of " +
                  std::to_string(level_.members.size()) +
                  " members failed on its new mesh; set tolerance or steps");
  }

  void anneal_to_posterior() {
    for (int stage_count = 0; level_.inverse_temperature < 1; ++stage_count) {
      const double max_increment = 1 - level_.inverse_temperature;
      run_stage(stage_count < 500 ? select_increment(level_.members, max_increment)
                                  : max_increment);
      if (level_.inverse_temperature < 1 &&
          level_.inverse_temperature > 5 * mesh_inverse_temperature_)
        rebuild_mesh(/*is_final=*/false);
    }
  }

  void run_stage(double increment) {
    const ArrayXd weights = compute_weights(level_.members, increment);
    level_.inverse_temperature =
        increment >= 1 - level_.inverse_temperature ? 1 : level_.inverse_temperature + increment;
    level_.mixture = Mixture(level_.members.get_positions(), weights);
    level_.members =
        resample_members(level_.members, weights, population_size_, engine_.get_generator());
    engine_.set_progress(std::ssize(stages_) + 1, 2 * std::ssize(stages_) + 40);
    // Iterate until the mean displacement is equivalent to 3 independent draws, for at most 12
    // rounds.
    double mean_displacement = 0;
    for (int round = 0; round < 12 && mean_displacement < 3; ++round) {
      constexpr int iteration_count = 8;
      engine_.run_chains({&level_, 1}, {.thin = iteration_count});
      mean_displacement += level_.members[kernel::independence_accepts_row].mean() +
                           level_.members[kernel::local_accepts_row].mean() *
                               std::min(1.0, std::pow(level_.step_size, 2));
      adapt_moves(level_, iteration_count, SamplerKind::metropolis);
    }
    TemperatureLevel& recorded_stage = stages_.emplace_back(level_);
    recorded_stage.members = select_initial_members(level_, chain_count_, engine_.get_generator());
  }

  InferenceEngine& engine_;
  Eigen::Index population_size_, chain_count_;
  TemperatureLevel level_;
  std::vector<TemperatureLevel> stages_;
  double mesh_inverse_temperature_ = 0;
};

}  // namespace

WarmUpResult warm_up_population(InferenceEngine& engine, Eigen::Index population_size,
                                Eigen::Index chain_count) {
  return Annealer(engine, population_size, chain_count).run_warm_up();
}

Population select_initial_members(const TemperatureLevel& level, Eigen::Index member_count,
                                  std::mt19937_64& generator) {
  ArrayXd weights = compute_finite_mask(level.members);
  const std::vector<int> component_indices =
      level.mixture.assign_components(level.members.get_positions(), /*includes_defensive=*/true);
  for (Eigen::Index i = 0; i < weights.size(); ++i)
    weights[i] *= component_indices[i] == level.mixture.size() - 1 ? 1e-9 : 1;
  std::vector<Eigen::Index> permutation(member_count);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::ranges::shuffle(permutation, generator);
  return resample_members(level.members, weights, member_count, generator)
      .select_members(permutation);
}

void adapt_moves(TemperatureLevel& level, std::int64_t iteration_count, SamplerKind sampler) {
  const auto proposal_count = static_cast<double>(iteration_count);
  const double acceptance_rate = level.members[kernel::local_accepts_row].mean() / proposal_count;
  if (uses_gradients(sampler)) {
    const bool is_hamiltonian = sampler == SamplerKind::hamiltonian;
    level.step_size = std::clamp(
        level.step_size * std::exp(1.5 * (acceptance_rate - (is_hamiltonian ? 0.75 : 0.55))), 0.05,
        is_hamiltonian ? 0.8 : 1.6);
    return;
  }
  const double walk_acceptance_rate = acceptance_rate * 4 / (4 - level.independence_count);
  const double jump_acceptance_rate = level.members[kernel::independence_accepts_row].mean() /
                                      proposal_count * 4 / level.independence_count;
  // With a noisy likelihood, arbitrarily short steps are still rejected, so step_size has a lower
  // bound. At that bound, reduce the change in solver noise by updating a single key per step.
  const double reference_step = 2.4 / std::sqrt(level.members.unknown_count);
  level.updates_single_key |=
      level.step_size <= 0.1 * reference_step && walk_acceptance_rate < 0.08;
  level.step_size = std::clamp(
      level.step_size *
          std::exp(2 * (walk_acceptance_rate - (level.updates_single_key ? 0.15 : 0.25))),
      0.1 * reference_step, 1.5 * reference_step);
  level.independence_count = jump_acceptance_rate > 0.3 * walk_acceptance_rate *
                                                        std::min(1.0, std::pow(level.step_size, 2))
                                 ? 3
                                 : 1;
}

}  // namespace plume
