// Input that exceeds these limits is rejected. docs/limits.md lists them.
#pragma once

#include <cstdint>

namespace plume::limits {

inline constexpr std::int64_t max_file_bytes = 16 << 20;
inline constexpr std::int64_t max_name_bytes = 200;
inline constexpr std::int64_t max_nesting_depth = 200;      // within one expression or TOML entry
inline constexpr std::int64_t max_definition_depth = 1000;  // of a chain of definitions
inline constexpr std::int64_t max_states = 4096;
inline constexpr std::int64_t max_stiff_states = 256;
inline constexpr std::int64_t max_elements = 1'000'000;          // of all indexed names together
inline constexpr std::int64_t max_operations = 2'000'000;        // after expanding indices and sums
inline constexpr std::int64_t max_compiled_operations = 50'000;  // after loop rerolling
inline constexpr std::int64_t max_intermediates = 50'000;        // stack-allocated with the states
inline constexpr std::int64_t max_table_bytes = std::int64_t{1} << 30;
inline constexpr std::int64_t max_saved_times = 1'000'001;
inline constexpr std::int64_t max_saved_values = 4'000'000;    // saved times * variables
inline constexpr std::int64_t max_steps = 10'000'000;          // exactly representable as a float
inline constexpr std::int64_t max_adaptive_steps = 2'000'000;  // in a mesh that the pilot builds
inline constexpr std::int64_t max_breakpoints = 500'000;
inline constexpr std::int64_t max_input_rows = 1'000'000;
inline constexpr std::int64_t max_events = 1000;
inline constexpr std::int64_t max_doses = 10'000'000;  // of all events, counting simultaneous ones
inline constexpr std::int64_t max_delay_slots = 16'384;          // states * maximum lags per state
inline constexpr std::int64_t max_realisations = 4'000'000'000;  // the index is one Philox word
// The covariance bandwidth, in saved times.
inline constexpr std::int64_t max_joint_draw_bandwidth = 2048;
inline constexpr std::int64_t max_joint_draw_entries = 64'000'000;  // bandwidth * saved times
inline constexpr std::int64_t max_pce_inputs = 1000;
inline constexpr std::int64_t max_pce_terms = 20'000;
inline constexpr std::int64_t max_least_squares_terms = 5000;
inline constexpr std::int64_t max_gp_terms = 2000;
inline constexpr std::int64_t max_pce_coefficients = 200'000'000;  // terms * saved values
inline constexpr std::int64_t max_pce_nodes = 10'000'000;
inline constexpr std::int64_t max_grid_points = 65'536;
inline constexpr std::int64_t max_fields = 64;  // including outputs
inline constexpr std::int64_t max_field_operations = 2000;
inline constexpr std::int64_t max_field_point_steps = 200'000'000;  // pilot steps * grid points
inline constexpr std::int64_t max_data_rows = 1'000'000;
inline constexpr std::int64_t max_unknowns = 200;
inline constexpr std::int64_t max_langevin_unknowns = 64;
inline constexpr std::int64_t max_hamiltonian_unknowns = 24;
// Limits chains * draws * (parameters + 4).
inline constexpr std::int64_t max_posterior_values = 500'000'000;
inline constexpr std::int64_t max_threads = 4096;

}  // namespace plume::limits
