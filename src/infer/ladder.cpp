#include "infer/ladder.hpp"

#include <algorithm>
#include <cmath>

namespace plume {
namespace {

// Returns level_count log inverse temperatures that divide the total communication barrier equally.
// barriers[i] is the barrier between log_betas[i] and log_betas[i + 1].
std::vector<double> equalise_barriers(const std::vector<double>& log_betas,
                                      const std::vector<double>& barriers,
                                      std::size_t level_count) {
  const double barrier_per_gap =
      std::accumulate(barriers.begin(), barriers.end(), 0.0) / static_cast<double>(level_count - 1);
  std::vector<double> equalised_log_betas = {log_betas.front()};
  double cumulative_barrier = 0;
  for (std::size_t gap = 0; gap < barriers.size(); cumulative_barrier += barriers[gap++]) {
    const auto get_next_offset = [&] {
      return barrier_per_gap * static_cast<double>(equalised_log_betas.size()) - cumulative_barrier;
    };
    while (equalised_log_betas.size() + 1 < level_count && get_next_offset() <= barriers[gap])
      equalised_log_betas.push_back(
          std::lerp(log_betas[gap], log_betas[gap + 1], get_next_offset() / barriers[gap]));
  }
  equalised_log_betas.resize(level_count, log_betas.back());
  return equalised_log_betas;
}

}  // namespace

std::vector<TemperatureLevel> build_ladder(InferenceEngine& engine,
                                           const std::vector<TemperatureLevel>& stages,
                                           std::optional<std::int64_t> requested_count) {
  std::vector<double> log_betas = {0};
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    if (std::log(stage->inverse_temperature) < log_betas.back())
      log_betas.push_back(std::log(stage->inverse_temperature));
  }
  log_betas.push_back(log_betas.back() - 1);
  const auto level_count = static_cast<std::size_t>(
      requested_count.value_or(std::clamp<std::int64_t>(std::ssize(log_betas) * 2 / 3, 4, 32)));
  std::vector<double> barriers(log_betas.size() - 1, 1.0);
  std::vector<TemperatureLevel> levels(level_count);
  for (int round = 0;; ++round) {
    log_betas = equalise_barriers(log_betas, barriers, level_count);
    for (std::size_t i = 0; i < level_count; ++i) {
      const auto measure_distance = [&](const TemperatureLevel& stage) {
        return std::abs(std::log(stage.inverse_temperature) - log_betas[i]);
      };
      const TemperatureLevel& nearest_stage =
          i == 0 ? stages.back() : *std::ranges::min_element(stages, {}, measure_distance);
      if (round == 0) levels[i] = nearest_stage;
      levels[i].mixture = nearest_stage.mixture;
      levels[i].inverse_temperature = std::exp(log_betas[i]);
    }
    if (round == 3) return levels;
    const int iteration_count = 32 << round;
    engine.run_chains(levels, {.thin = iteration_count, .recomputes_densities = round == 0});
    barriers.clear();
    for (TemperatureLevel& level : levels) {
      barriers.push_back(1.01 - 2 * level.members[kernel::swaps_row].mean() / iteration_count);
      adapt_moves(level, iteration_count, SamplerKind::tempering);
    }
    barriers.pop_back();
  }
}

}  // namespace plume
