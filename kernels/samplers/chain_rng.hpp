// The random numbers of one iteration of each chain.
#pragma once

#include "base/operations.hpp"
#include "base/random.hpp"

namespace plume::kernel {

template <class Value>
class ChainRng {
 public:
  PLUME_INLINE ChainRng(Uint64 seed, const Uint32* chains, Uint32 iteration)
      : seed_(seed), chains_(chains), iteration_(iteration) {}

  [[nodiscard]] PLUME_INLINE Uint32 get_iteration() const { return iteration_; }

  PLUME_NOINLINE void draw_normals(Value* out, int count) {
    for (int first_index = 0; first_index < count; first_index += 4) {
      Rebind<Value, float> draws[4];
      draw_four_normals(seed_, Purpose::proposals, Traits<Word>::load(chains_), position_++,
                        iteration_, draws);
      for (int i = 0; i < 4 && first_index + i < count; ++i)
        out[first_index + i] = convert_to<Value>(draws[i]);
    }
  }

  // Returns an integer in [0, 2^31).
  PLUME_NOINLINE Value draw_key() {
    if (used_key_count_ == 4) {
      Word words[4] = {Traits<Word>::load(chains_), Word(iteration_), Word(position_++),
                       Word(static_cast<Uint32>(Purpose::proposals))};
      apply_philox(seed_, words);
      for (int i = 0; i < 4; ++i)
        keys_[i] = convert_to<Value>(
            reinterpret_bits<Rebind<Value, int>>(convert_to<Rebind<Value, Uint32>>(words[i]) >> 1));
      used_key_count_ = 0;
    }
    return keys_[used_key_count_++];
  }

  PLUME_INLINE Value draw_uniform() { return (draw_key() + Value(0.5)) * Value(0x1p-31); }

  // Returns 1 with probability min(1, exp(log_ratio)), and 0 if log_ratio is NaN.
  PLUME_INLINE Value draw_acceptance(Value log_ratio) {
    return less(log(draw_uniform()), log_ratio);
  }

  // Returns an index in [0, count), equal within each group of 64 consecutive chains.
  [[nodiscard]] PLUME_INLINE int draw_shared_index(int count) const {
    Uint64 words[4] = {*chains_ / 64, iteration_, ~position_,
                       static_cast<Uint32>(Purpose::proposals)};
    apply_philox(seed_, words);
    return static_cast<int>(static_cast<Uint32>(words[0]) % count);
  }

 private:
  using Word = Rebind<Value, Uint64>;

  Uint64 seed_;
  const Uint32* chains_;
  Uint32 iteration_, position_ = 0;
  int used_key_count_ = 4;
  Value keys_[4];
};

}  // namespace plume::kernel
