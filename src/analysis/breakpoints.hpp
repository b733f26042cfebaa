// Discontinuities in the equations or their derivatives whose times are known before the solve:
// conditions on t, rows of input tables, doses, and their propagation through the lags.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "expression/interpreter.hpp"
#include "model/model.hpp"

namespace plume {

// Two times, a few ulps apart and in integration order, that bracket a discontinuity.
struct Breakpoint {
  double before, after;
  std::optional<double> dose_time;  // exact time, if the breakpoint is a dose
};

struct Breakpoints {
  std::vector<Breakpoint> shared;  // breakpoints common to all members
  // The minimum gap between consecutive input-dependent breakpoints of any one pilot member.
  double min_member_gap = HUGE_VAL;
};

// `order` is the order of the method. Throws Error if the count exceeds limits::max_breakpoints.
Breakpoints find_breakpoints(const Model& model, std::span<const Lanes> inputs, int order);

}  // namespace plume
