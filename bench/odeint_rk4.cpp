#include "odeint_rk4.hpp"

#include <array>
#include <boost/numeric/odeint/algebra/array_algebra.hpp>
#include <boost/numeric/odeint/stepper/runge_kutta4_classic.hpp>
#include <vector>

namespace plume::bench {
namespace {

namespace odeint = boost::numeric::odeint;

constexpr std::size_t lane_count = 32;
using BatchState = std::array<double, 3 * lane_count>;

void evaluate_lorenz(const BatchState& u, BatchState& f, double /*time*/) {
  for (std::size_t i = 0; i < lane_count; ++i) {
    const double x = u[i];
    const double y = u[lane_count + i];
    const double z = u[2 * lane_count + i];
    f[i] = 10 * (y - x);
    f[lane_count + i] = x * (28 - z) - y;
    f[2 * lane_count + i] = x * y - 8.0 / 3 * z;
  }
}

}  // namespace

[[gnu::flatten]] double PLUME_BASELINE_FUNCTION(int realisation_count, int step_count,
                                                int save_count) {
  const double step = 20.0 / step_count;
  std::vector<BatchState> saved_states(save_count);
  double sum = 0;
  int group_count = 0;
  for (int first_member = 0; first_member < realisation_count;
       first_member += lane_count, ++group_count) {
    alignas(64)
        odeint::runge_kutta4_classic<BatchState, double, BatchState, double, odeint::array_algebra>
            stepper;
    alignas(64) BatchState state;
    for (std::size_t i = 0; i < lane_count; ++i) {
      state[i] = -12 + 1e-14 * static_cast<double>(first_member + i);
      state[lane_count + i] = 15;
      state[2 * lane_count + i] = 38;
    }
    for (int save_index = 0; save_index < save_count; ++save_index) {
      for (int i = 0; save_index > 0 && i < step_count / (save_count - 1); ++i) {
        stepper.do_step(
            [](const BatchState& u, BatchState& f, double time) { evaluate_lorenz(u, f, time); },
            state, 0.0, step);
      }
      saved_states[save_index] = state;
    }
    sum += saved_states[(save_count - 1) / 20][0];
  }
  return sum / group_count;
}

}  // namespace plume::bench
