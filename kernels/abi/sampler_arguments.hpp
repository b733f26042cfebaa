// The launch arguments of Markov chains. Every pointer is a device address.
#pragma once

#include "abi/solve_arguments.hpp"

namespace plume::kernel {

inline constexpr int max_components = 16;     // of a proposal mixture
inline constexpr int degrees_of_freedom = 8;  // of each component's Student distribution

// One temperature, at which each chain has a replica.
struct TemperatureLevel {
  double inverse_temperature;  // the exponent of the likelihood
  double step;
  int independence_count;  // of every four iterations, the number that use an independence proposal
  bool replaces_one_key;   // a random-walk proposal replaces one key instead of all
  int first_component, component_count;
};

// Offsets within the parameters of one mixture component. The matrices are row-major packed lower
// triangles.
struct ComponentLayout {
  int log_coefficient, cumulative_weight, mean, factor, inverse, size;
};

PLUME_INLINE constexpr ComponentLayout compute_component_layout(int unknown_count) {
  const int triangle_size = unknown_count * (unknown_count + 1) / 2;
  return {0,
          1,
          2,
          2 + unknown_count,
          2 + unknown_count + triangle_size,
          2 + unknown_count + 2 * triangle_size};
}

// A replica's rows, which follow one row per unknown. A stored draw ends with row key_row.
enum ReplicaRow : unsigned char {
  prior_row,
  likelihood_row,
  solve_index_row,  // index into SampleArguments::solves of its realisation
  key_row,          // first of key_count rows
  independence_accepts_row = key_row + key_count,  // accepted independence proposals
  local_accepts_row,                               // other accepted proposals
  failures_row,
  swaps_row,  // accepted swaps with the next higher temperature
  replica_row_count,
  draw_row_count = key_row + 1
};

struct SampleArguments {
  const SolveArguments<double>* solves;  // [mesh refinement level][length scale]
  int solve_count;                       // number of length scales
  int retry_count;                       // number of finer meshes for retrying a failed solve
  const int* first_rows;                 // [save + 1]: the first data row of each saved time
  const double* boundary_sds;            // the sd of each boundary condition
  const double* prior_precision;         // [unknown]: of the prior, as part of the metric
  double max_lag;

  const TemperatureLevel* levels;  // in order of increasing temperature
  int level_count;
  const double* mixtures;

  Uint64 seed;
  Uint32 first_iteration;
  int draw_count, thin;   // draws to store; iterations per draw
  bool needs_evaluation;  // evaluate the replicas' densities before the first iteration

  Int64 stride;
  const Uint32* chains;
  double* replicas;  // [level][row][chain]
  double* draws;     // [draw][row][chain], from level 0; may be null
};

}  // namespace plume::kernel
