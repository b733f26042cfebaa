// The threads that partition the points and modes of one realisation. Each thread computes scalar
// quantities, such as norms, redundantly.
#pragma once

#include "loop/single_thread_team.hpp"

namespace plume::kernel {

// `Team` provides the thread ranks and the barrier.
template <class Equations, class Number, class Team>
struct FieldTeam : SingleThreadTeam<Equations, Number> {
  static constexpr int thread_count = Team::size;

  static PLUME_INLINE bool is_leader() { return Team::get_rank() == 0; }
  static PLUME_INLINE int get_thread_index() { return Team::get_rank(); }
  static PLUME_INLINE void wait_at_barrier() { Team::sync_threads(); }

  // Calls body(i), or body(i, j, k), once per index, and returns when all calls have completed.
  template <class Body>
  static PLUME_INLINE void parallel_for(int count, Body body) {
    PLUME_NO_UNROLL
    for (int i = Team::get_rank(); i < count; i += thread_count) body(i);
    wait_at_barrier();
  }
  template <class Body>
  static PLUME_INLINE void parallel_for(int outer_count, int middle_count, int inner_count,
                                        Body body) {
    if constexpr (thread_count > 1) {
      parallel_for(outer_count * middle_count * inner_count, [&](int n) PLUME_INLINE_LAMBDA {
        body(n / inner_count / middle_count, n / inner_count % middle_count, n % inner_count);
      });
    } else {
      for (int i = 0; i < outer_count; ++i) {
        for (int j = 0; j < middle_count; ++j) {
          for (int k = 0; k < inner_count; ++k) body(i, j, k);
        }
      }
    }
  }
};

}  // namespace plume::kernel
