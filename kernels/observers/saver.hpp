// The observer that stores the states and outputs at each saved time.
#pragma once

#include "abi/solve_arguments.hpp"

namespace plume::kernel {

template <class System>
struct TrajectorySaver {
  using Number = typename System::Number;
  static constexpr bool needs_only_saves = false;
  System& system;

  PLUME_INLINE void observe_save(int save_index,
                                 const Number (&state)[System::local_state_count]) const {
    if constexpr (System::is_spatial) {
      system.write_save(save_index);
    } else {
      write_states_and_outputs(save_index, state);
    }
  }

  PLUME_INLINE void write_states_and_outputs(
      int save_index, const Number (&state)[System::local_state_count]) const {
    const Int64 first_row =
        static_cast<Int64>(save_index) * (System::state_count + System::output_count);
    write_rows(first_row, System::state_count, state);
    if constexpr (System::output_count > 0) {
      Number outputs[System::local_output_count];
      system.evaluate_outputs(system.arguments.mesh.saves[save_index].time, state, outputs);
      write_rows(first_row + System::state_count, System::output_count, outputs);
    }
  }

  template <int LocalCount>
  PLUME_INLINE void write_rows(Int64 first_row, int row_count,
                               const Number (&values)[LocalCount]) const {
    PLUME_UNROLL_LOCAL
    for (int k = 0; k < LocalCount; ++k) {
      if (System::is_in_range(k, row_count))
        system.write_row(system.arguments.batch.values, first_row + System::get_state_index(k),
                         values[k]);
    }
  }
};

}  // namespace plume::kernel
