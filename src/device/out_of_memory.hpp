// Separate from device.hpp because nvcc compiles this header, as C++20.
#pragma once

#include <cstdint>
#include <string>

#include "plume/error.hpp"

namespace plume {

class OutOfMemory : public Error {
 public:
  using Error::Error;
};

// Calls try_size(size), halving `size` after each OutOfMemory. Returns the size that succeeded.
// Throws Error if a size of at most `min_size` fails.
template <class Function>
std::int64_t retry_with_smaller_size(std::int64_t size, std::int64_t min_size, Function try_size) {
  for (;; size = (size + 1) / 2) {
    try {
      try_size(size);
      return size;
    } catch (const OutOfMemory& error) {
      if (size <= min_size)
        throw Error(std::string(error.what()) + ", even at the minimum batch size of " +
                    std::to_string(size) + "; reduce the number of output times in time.save");
    }
  }
}

}  // namespace plume
