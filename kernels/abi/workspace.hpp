// The scratch memory that a launch provides to each realisation.
#pragma once

#include "base/scalar.hpp"

namespace plume::kernel {

// A realisation's scratch memory, which may be interleaved with that of other realisations.
template <class Number>
struct Workspace {
  Number* base;
  Int64 spacing;

  // Packs are never interleaved, and a compile-time stride gives much faster code.
  [[nodiscard]] PLUME_INLINE Int64 get_stride() const {
    return Traits<Number>::lane_count > 1 ? 1 : spacing;
  }
  PLUME_INLINE Number& operator[](Int64 slot) const { return base[slot * get_stride()]; }
  [[nodiscard]] PLUME_INLINE Workspace slice_from(Int64 slot) const {
    return {base + slot * get_stride(), spacing};
  }
};

}  // namespace plume::kernel
