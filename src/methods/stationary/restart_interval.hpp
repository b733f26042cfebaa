// A stationary prior restarts at each breakpoint, on an interval of equal steps. Positions are in
// steps from the start of the span.
#pragma once

#include <algorithm>
#include <span>

#include "methods/stationary/gains.hpp"

namespace plume {

struct RestartInterval {
  std::int64_t first_step = 0, step_count = 0;
  double relative_variance = 1;  // relative to steps of the mean length

  [[nodiscard]] std::int64_t get_last_step() const { return first_step + step_count; }
};

// Returns the interval that contains `position`. A breakpoint belongs to the interval that it ends.
inline auto find_restart_interval(std::span<const RestartInterval> intervals, double position) {
  return std::ranges::lower_bound(intervals.begin(), intervals.end() - 1, position, {},
                                  [](const RestartInterval& interval) {
                                    return static_cast<double>(interval.get_last_step());
                                  });
}

}  // namespace plume
