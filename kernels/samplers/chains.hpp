// Advances Markov chains, each with one replica per temperature. Their entire state is in the
// launch's arrays, so the next launch can resume them.
//
// Transition interface:
//   resume_chain(replica)                       before the first iteration of a launch
//   advance_chain(replica, level, rng, counts)  one iteration
#pragma once

#include "samplers/chain_rng.hpp"
#include "samplers/posterior.hpp"

namespace plume::kernel {

// The outcome of one iteration: each count is 1 in the lanes to which it applies.
template <class Value>
struct MoveCounts {
  Value independence_accept_count{0}, local_accept_count{0}, failure_count{0};
};

template <class Target>
class ReplicaStore {
 public:
  using Value = typename Target::Value;
  using Point = typename Target::Point;
  static constexpr int unknown_count = Target::unknown_count;

  PLUME_INLINE ReplicaStore(const SampleArguments& launch, Int64 chain)
      : launch_(launch), chain_(chain) {}

  [[nodiscard]] PLUME_INLINE Point load_point(int level) const {
    Point point;
    const double* rows = get_rows(level);
    const auto load_row = [&](int i) PLUME_INLINE_LAMBDA {
      return Traits<Value>::load(rows + i * launch_.stride);
    };
    for (int i = 0; i < unknown_count; ++i) point.position[i] = load_row(i);
    point.log_prior = load_row(unknown_count + prior_row);
    point.log_likelihood = load_row(unknown_count + likelihood_row);
    for (int i = 0; i < key_count; ++i) point.keys[i] = load_row(unknown_count + key_row + i);
    point.solve_index = load_row(unknown_count + solve_index_row);
    return point;
  }
  PLUME_INLINE void store_point(int level, const Point& point) const {
    write_point(get_rows(level), point);
  }
  PLUME_INLINE void store_draw(Int64 draw) const {
    write_point(launch_.draws + draw * (unknown_count + draw_row_count) * launch_.stride + chain_,
                load_point(0), /*stored_key_count=*/1);
  }

  PLUME_INLINE void add_to_counter(int level, ReplicaRow row, Value increment) const {
    double* counter = get_rows(level) + (unknown_count + row) * launch_.stride;
    Traits<Value>::store(counter, Traits<Value>::load(counter) + increment);
  }

  // Alternates between even and odd pairs of levels, so that replicas traverse the levels
  // non-reversibly instead of diffusing (Syed, Bouchard-Côté, Deligiannidis and Doucet, 2022).
  PLUME_INLINE void swap_replicas(ChainRng<Value>& rng) const {
    for (int level = static_cast<int>(rng.get_iteration() % 2); level + 1 < launch_.level_count;
         level += 2) {
      Point cold_replica = load_point(level);
      Point hot_replica = load_point(level + 1);
      const Value inverse_temperature_gap(launch_.levels[level].inverse_temperature -
                                          launch_.levels[level + 1].inverse_temperature);
      const Value swap_mask = rng.draw_acceptance(
          inverse_temperature_gap * (hot_replica.log_likelihood - cold_replica.log_likelihood));
      const Point previous_cold_replica = cold_replica;
      cold_replica.assign_if(swap_mask, hot_replica);
      hot_replica.assign_if(swap_mask, previous_cold_replica);
      store_point(level, cold_replica);
      store_point(level + 1, hot_replica);
      add_to_counter(level, swaps_row, swap_mask);
    }
  }

 private:
  [[nodiscard]] PLUME_INLINE double* get_rows(int level) const {
    return launch_.replicas + level * (unknown_count + replica_row_count) * launch_.stride + chain_;
  }
  PLUME_INLINE void write_point(double* rows, const Point& point,
                                int stored_key_count = key_count) const {
    const auto store_row = [&](int i, Value value) PLUME_INLINE_LAMBDA {
      Traits<Value>::store(rows + i * launch_.stride, value);
    };
    for (int i = 0; i < unknown_count; ++i) store_row(i, point.position[i]);
    store_row(unknown_count + prior_row, point.log_prior);
    store_row(unknown_count + likelihood_row, point.log_likelihood);
    for (int i = 0; i < stored_key_count; ++i)
      store_row(unknown_count + key_row + i, point.keys[i]);
    store_row(unknown_count + solve_index_row, point.solve_index);
  }

  const SampleArguments& launch_;
  Int64 chain_;
};

// Advances the chains that one Number holds, starting at `chain`.
template <class Target, class Transition>
PLUME_INLINE void sample_chains(const SampleArguments& launch, Int64 chain,
                                Workspace<typename Target::Number> workspace) {
  using Value = typename Target::Value;
  const Target target(launch, workspace);
  const ReplicaStore<Target> replicas(launch, chain);
  Transition transition(launch, target);
  Uint32 iteration = launch.first_iteration;
  for (int level = 0; level < launch.level_count && launch.needs_evaluation; ++level) {
    typename Target::Point point = replicas.load_point(level);
    typename Target::PointGeometry unused_geometry;
    const ChainRng<Value> rng(launch.seed, launch.chains + chain, ~iteration);
    replicas.add_to_counter(
        level, failures_row,
        target.evaluate_density(point, rng.draw_shared_index(launch.solve_count), unused_geometry));
    replicas.store_point(level, point);
  }
  transition.resume_chain(replicas.load_point(0));
  for (int draw = 0; draw < launch.draw_count; ++draw) {
    for (int thin_index = 0; thin_index < launch.thin; ++thin_index) {
      ChainRng<Value> rng(launch.seed, launch.chains + chain, iteration++);
      for (int level = 0; level < launch.level_count; ++level) {
        typename Target::Point point = replicas.load_point(level);
        MoveCounts<Value> counts;
        transition.advance_chain(point, launch.levels[level], rng, counts);
        replicas.store_point(level, point);
        replicas.add_to_counter(level, independence_accepts_row, counts.independence_accept_count);
        replicas.add_to_counter(level, local_accepts_row, counts.local_accept_count);
        replicas.add_to_counter(level, failures_row, counts.failure_count);
      }
      replicas.swap_replicas(rng);
    }
    if (launch.draws != nullptr) replicas.store_draw(draw);
  }
}

}  // namespace plume::kernel
