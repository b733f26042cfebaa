// Host-side analysis of a problem, before any kernel is compiled.
#pragma once

#include "analysis/adaptive_mesh_generator.hpp"
#include "core/settings.hpp"

namespace plume {

struct ProblemAnalysis {
  Method method = Method::integrated_wiener;  // the requested one, or the one that `auto` selected
  std::vector<Lanes> inputs;                  // of the pilot's members
  LaneSet lanes;                              // the members for which the mesh is valid
  bool all_lanes_valid = true, any_lane_valid = true;
  Mesh mesh;  // meets the tolerance, if the integrated-Wiener step count is not fixed
  std::vector<double> scale_floors;  // minimum error scales for the kernel's error check
  std::vector<double> noise_levels;  // for that check, if the mesh was generated; see MeshResult
  std::vector<Lanes> peaks;          // of each state, if the mesh generator has run
  std::vector<MeshResult::RateSample> rates;
  Breakpoints breakpoints;
  double reached_time = 0;  // the time at which the last member stopped, or else the end
  double max_lag = 0;
  bool has_unlocated_switches = false;  // a discontinuity occurs with no breakpoint
  bool has_chattering = false;
  bool checks_features = false;  // each realisation evaluates Model::system.step_bounds

  // The maximum and the median, over the members, of each member's maximum rate over time.
  [[nodiscard]] double get_max_rate() const;
  [[nodiscard]] double get_median_rate() const;

  // The members that are unstable at a constant `step`, given `stability_limit`. The first
  // `skipped_step_count` steps are ignored.
  [[nodiscard]] LaneSet find_unstable_lanes(double step, double stability_limit, double end,
                                            double skipped_step_count = 0) const;
};

// The part of an analysis that precedes the choice of a method.
struct InitialAnalysis {
  ProblemAnalysis analysis;
  MeshOptions mesh_options;              // for the first pass of generate_mesh()
  std::optional<MeshResult> first_pass;  // unset until that pass has run
};

// Checks the initial values and finds the breakpoints. Does not run the first pass. Throws
// InputError if no member is finite at the start.
InitialAnalysis analyse_start(const Model& model, const ResolvedSettings& settings,
                              std::vector<Lanes> inputs, std::int64_t max_step_count);

// Throws InputError if an output reads an input table outside its range.
void check_output_tables(const Model& model, const ProblemAnalysis& analysis);

// Whether each realisation has to check its steps for features. A mesh that was generated for the
// tolerance has resolved those that all members share.
bool needs_feature_checks(const Model& model, const MeshResult& mesh_result,
                          bool uses_generated_mesh);

}  // namespace plume
