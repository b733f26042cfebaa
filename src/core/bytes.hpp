// Serialises trivially copyable values, for another rank or a later run of the same build.
#pragma once

#include <cstdint>
#include <cstring>
#include <ranges>
#include <string>
#include <string_view>

#include "plume/error.hpp"

namespace plume {

template <std::ranges::contiguous_range Range>
std::string_view to_byte_view(const Range& values) {
  return {reinterpret_cast<const char*>(std::ranges::data(values)),
          std::ranges::size(values) * sizeof(std::ranges::range_value_t<Range>)};
}

// Appends `values` to `bytes`. A range is preceded by its length.
template <class... Values>
void pack_values(std::string& bytes, const Values&... values) {
  const auto pack_value = [&]<class T>(const T& value) {
    if constexpr (std::ranges::contiguous_range<T>) {
      pack_values(bytes, std::ranges::size(value));
      bytes += to_byte_view(value);
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  };
  (pack_value(values), ...);
}

// Removes `values` from the front of `bytes`. A span must have the length that was packed.
template <class... Values>
void unpack_values(std::string_view& bytes, Values&&... values) {
  const auto read_bytes = [&](void* destination, std::size_t length, bool is_size_valid = true) {
    if (!is_size_valid || length > bytes.size()) {
      throw Error("size mismatch in a checkpoint or a rank's message: expected a field of " +
                  std::to_string(length) + " bytes, with " + std::to_string(bytes.size()) +
                  " bytes remaining");
    }
    if (length > 0) std::memcpy(destination, bytes.data(), length);
    bytes.remove_prefix(length);
  };
  const auto unpack_value = [&]<class T>(T& value) {
    if constexpr (std::ranges::contiguous_range<T>) {
      std::size_t size = 0;
      read_bytes(&size, sizeof size);
      if constexpr (requires { value.resize(size); }) value.resize(std::min(size, bytes.size()));
      read_bytes(std::ranges::data(value), to_byte_view(value).size(),
                 std::ranges::size(value) == size);
    } else {
      read_bytes(&value, sizeof value);
    }
  };
  (unpack_value(values), ...);
}

}  // namespace plume
