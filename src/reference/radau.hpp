// The implicit Runge-Kutta method Radau IIA of order 5, for reference solves of stiff problems.
#pragma once

#include <functional>
#include <vector>

namespace plume {

using DerivativeFunction =
    std::function<void(const std::vector<double>& state, std::vector<double>& slope, double time)>;

// Advances `state` and `time` if one full step and two half steps agree to 1e-11, relative to the
// larger of each state's magnitude and `min_scale`. Returns whether the step was accepted, and sets
// `step_size` to the next size to try.
bool try_radau_step(const DerivativeFunction& evaluate_derivatives, std::vector<double>& state,
                    double& time, double& step_size, double min_scale);

}  // namespace plume
