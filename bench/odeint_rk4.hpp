#pragma once

namespace plume::bench {

// Boost.odeint's classical Runge-Kutta method on the Lorenz example, 32 realisations at a time in
// a structure of arrays, storing the states at `save_count` uniform times. Returns x at t = 1 for
// validation, so step_count must be a multiple of save_count - 1, which must be a multiple of 20.
double odeint_lorenz(int realisation_count, int step_count, int save_count);
decltype(odeint_lorenz) odeint_lorenz_avx2;

}  // namespace plume::bench
