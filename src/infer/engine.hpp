// Owns the kernels and meshes of an inference.
#pragma once

#include <optional>
#include <random>

#include "ensemble/session.hpp"
#include "infer/chains.hpp"

namespace plume {

class InferenceEngine {
 public:
  // Compiles the kernels and builds an initial mesh for the prior.
  InferenceEngine(const Problem& problem, RunSession& session);

  [[nodiscard]] const Model& get_model() const { return session_.get_model(); }
  [[nodiscard]] const PreparedMethod& get_method() const { return *method_; }
  [[nodiscard]] const TargetDistribution& get_target() const { return target_; }
  [[nodiscard]] const std::vector<double>& get_length_scales() const { return length_scales_; }
  std::mt19937_64& get_generator() { return generator_; }

  // Transfers the method, with the final tolerance. The engine is unusable afterwards.
  std::unique_ptr<PreparedMethod> release_method() {
    method_->settings.tolerance = settings_.tolerance;
    return std::move(method_);
  }

  // The densities of the returned members are not computed.
  Population draw_from_prior(Eigen::Index member_count);
  Population draw_from_prior_tails(Eigen::Index member_count);  // see sample_tails()

  // Returns whether method `auto` can still switch to the stiff method.
  [[nodiscard]] bool can_switch_to_stiff_method() const { return can_switch_to_stiff_method_; }
  // Compiles the stiff method and rebuilds the initial mesh for the prior.
  void switch_to_stiff_method();

  // Returns the fraction of short random-walk proposals whose solves fail, or 0 if it is at
  // most 0.002.
  double measure_unsolved_fraction(TemperatureLevel level);

  // Advances the replicas with the configured sampler if uses_selected_sampler is set, or else by
  // Metropolis-Hastings. Throws Error if progress_callback returns false.
  void run_chains(std::span<TemperatureLevel> levels, SamplingSchedule schedule,
                  bool uses_selected_sampler = false, Population* draws = nullptr);
  void recompute_densities(TemperatureLevel& level) {
    run_chains({&level, 1}, {.draw_count = 0, .recomputes_densities = true});
  }

  // Builds the mesh and calibrates the solver noise for level.members, and recomputes their
  // densities. If is_final is set, the mesh must also be valid for the members in the tails. The
  // sds of the boundary conditions depend on the mesh; returns the factor on the inverse
  // temperature that compensates for their change.
  double rebuild_mesh(TemperatureLevel& level, bool is_final);

  // Sets the values that run_chains() passes to the progress callback.
  void set_progress(std::int64_t completed_count, std::int64_t total_count) {
    progress_ = {completed_count, total_count};
  }

 private:
  std::vector<Lanes> select_pilot_members(const Population& members, double tail_probability) const;
  Method select_method_for_prior();
  void compile_kernels(Method method);
  Population make_population(const Points& inputs);
  void add_retry_meshes();
  ProblemAnalysis analyse_members(const std::vector<Lanes>& members, bool is_final);
  void load_meshes(const ProblemAnalysis& analysis, int refinement_factor = 1,
                   bool is_strict = false);
  void add_solve_configuration(const SolverConfiguration& configuration, int refinement_factor,
                               bool is_strict);
  Population assign_new_keys(Population members);
  void rebuild_intermediate_mesh(const Population& members);
  bool tighten_tolerance(const TemperatureLevel& level);
  void extend_pilot_members(TemperatureLevel& level, std::vector<Lanes> members);
  double update_condition_sds(const Population& members);

  const RunOptions& options_;
  RunSession& session_;
  std::unique_ptr<PreparedMethod> method_;
  Program program_;
  ResolvedSettings settings_;
  bool adapts_tolerance_, can_switch_to_stiff_method_ = false;
  SamplerKind sampler_;
  std::int64_t chain_count_;
  std::vector<SolverConfiguration> configurations_;  // one for each length scale
  std::vector<double> length_scales_;                // empty unless length_scale is sampled
  std::optional<MarkovChains> metropolis_chains_, gradient_chains_;
  TargetDistribution target_;
  std::vector<double> min_sds_;
  std::uint32_t prior_draw_count_ = 0;
  std::mt19937_64 generator_;
  std::pair<std::int64_t, std::int64_t> progress_ = {1, 100};
};

}  // namespace plume
