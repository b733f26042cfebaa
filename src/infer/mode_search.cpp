#include "infer/mode_search.hpp"

#include <numeric>

#include "infer/warm_up.hpp"

namespace plume {
namespace {

constexpr Eigen::Index probe_count = 1024, candidate_count = 64;
constexpr int ascent_round_count = 12, iterations_per_round = 6;

Eigen::ArrayXd get_log_densities(const Population& members) {
  return members[kernel::prior_row] + members[kernel::likelihood_row];
}

// Returns the indices of the members that have a log density above min_density and a Mahalanobis
// distance above 5 + sqrt(unknown_count) from every non-defensive component of `mixture`, by
// decreasing density.
std::vector<Eigen::Index> select_outliers(const Population& members, const Mixture& mixture,
                                          double min_density) {
  const Eigen::ArrayXd densities = get_log_densities(members);
  const Eigen::ArrayXd distances = mixture.measure_distances(members.get_positions());
  std::vector<Eigen::Index> indices;
  for (Eigen::Index i = 0; i < members.size(); ++i) {
    if (densities[i] > min_density && distances[i] > 5 + std::sqrt(members.unknown_count))
      indices.push_back(i);
  }
  std::ranges::stable_sort(indices, std::greater(), [&](Eigen::Index i) { return densities[i]; });
  return indices;
}

}  // namespace

std::optional<Population> find_missed_modes(InferenceEngine& engine,
                                            const TemperatureLevel& posterior,
                                            Eigen::Index member_count) {
  TemperatureLevel search_level{.members = engine.draw_from_prior_tails(probe_count),
                                .inverse_temperature = 1,
                                .independence_count = 0};
  search_level.mixture = Mixture::fit_single_normal(search_level.members.get_positions());
  engine.run_chains({&search_level, 1},
                    {.draw_count = 0, .recomputes_densities = true, .max_retries = 1});
  std::vector<Eigen::Index> indices =
      select_outliers(search_level.members, posterior.mixture, -HUGE_VAL);
  if (indices.empty()) return std::nullopt;
  indices.resize(std::min(std::ssize(indices), candidate_count));
  search_level.members = search_level.members.select_members(indices);
  for (int round = 0; round < ascent_round_count; ++round) {
    search_level.step_size = 0.3 * std::pow(0.5, round);
    engine.run_chains({&search_level, 1}, {.thin = iterations_per_round, .max_retries = 1});
  }

  Eigen::ArrayXd posterior_densities = get_log_densities(posterior.members);
  const auto low_quantile = posterior_densities.begin() + posterior_densities.size() / 20;
  std::nth_element(posterior_densities.begin(), low_quantile, posterior_densities.end());
  indices = select_outliers(search_level.members, posterior.mixture, *low_quantile - 3);
  if (indices.empty()) return std::nullopt;
  for (std::size_t i = 0; std::ssize(indices) < member_count; ++i) indices.push_back(indices[i]);
  search_level.members = search_level.members.select_members(indices);
  // Disperse the duplicated members while adapting step_size to the mode, then fit a mixture to
  // them.
  for (int round = 0; round < 20; ++round) {
    engine.run_chains({&search_level, 1}, {.thin = iterations_per_round});
    search_level.step_size *= std::exp(
        2 * (search_level.members[kernel::local_accepts_row].mean() / iterations_per_round - 0.3));
  }
  search_level.step_size = 1;
  for (int round = 0; round < 6; ++round) {
    search_level.mixture = Mixture(search_level.members.get_positions(),
                                   Eigen::ArrayXd::Ones(search_level.members.size()));
    engine.run_chains({&search_level, 1}, {.thin = iterations_per_round});
    adapt_moves(search_level, iterations_per_round, SamplerKind::metropolis);
  }
  return search_level.members;
}

}  // namespace plume
