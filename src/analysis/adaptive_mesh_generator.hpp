// Adaptive solves of the pilot's sixteen members on one shared mesh, on the host.
#pragma once

#include <span>
#include <vector>

#include "analysis/mesh.hpp"
#include "expression/interpreter.hpp"
#include "model/model.hpp"

namespace plume {

// The maximum step within the time interval [from, to].
struct StepLimit {
  double from, to, max_step;
};

struct MeshOptions {
  int order = 4;
  double tolerance = 1e-3;
  LaneSet lanes;  // the members whose errors control the mesh
  Breakpoints breakpoints;
  std::vector<StepLimit> step_limits;
  double min_pulse_width = HUGE_VAL;  // width of the shortest pulse to resolve at any time
  bool allows_stiff_method = false;
  std::int64_t max_step_count = INT64_MAX;  // exceeding it throws Error
  // For each state, from the previous pass. Both are empty in the first pass, which therefore does
  // not limit the step by the rate, and scales the errors of states that start at 0 by 1e-3 of the
  // maximum peak of all states.
  std::vector<Lanes> peaks, onset_scales;
};

struct MeshResult {
  struct RateSample {
    double time;
    std::array<float, interpreter_lane_count> rate;
  };

  Mesh mesh;
  LaneSet valid_lanes;
  std::vector<Lanes> peaks;
  // For a state that starts at 0, the magnitude below which it is negligible.
  std::vector<Lanes> onset_scales;
  // Each state's maximum error scale among those above twice its running peak; 0 if none.
  std::vector<double> scale_floors;
  // For each state, the fraction of its peak below which the error scale exceeded its magnitude.
  std::vector<double> noise_levels;
  std::vector<RateSample> rates;
  // Set only by the first pass: the maximum change that a state's terms could cause in one step,
  // and whether any state decayed below 1e-7 of its peak.
  std::vector<Lanes> max_step_changes;
  bool has_deep_decay = false;
  double reached_time = 0;      // the time at which the last member ended
  bool has_switched = false;    // whether a switch with no breakpoint changed
  bool has_chattering = false;  // whether such a switch changed at nearly every step
  // Whether an operation was unresolved over some trial step, or nearly so; see Enclosure.
  bool has_features = false;
  bool is_bounded_by_features = false;  // whether unresolved variation rejected a step
};

// The maximum product of step and decay rate at which the integrated-Wiener method is stable.
constexpr double get_wiener_stability_limit(int order) {
  constexpr double limits[] = {1.0, 0.409, 0.171, 0.070};
  return limits[order - 2];
}

// Throws StiffnessError if the problem is stiff, or Error if it exceeds a limit on the step count.
MeshResult generate_mesh(const Model& model, std::span<const Lanes> inputs,
                         const MeshOptions& options);

}  // namespace plume
