// 64-bit XXH3 checksums, which detect corruption of stored files.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace plume {

std::uint64_t compute_checksum(std::string_view bytes, std::uint64_t seed = 0);

// An incremental checksum. It does not depend on how the bytes are split between updates.
class RunningChecksum {
 public:
  RunningChecksum();

  void add_bytes(std::string_view bytes);
  [[nodiscard]] std::uint64_t get_value() const;

 private:
  struct State;
  std::unique_ptr<State, void (*)(State*)> state_;
};

// Returns `contents` followed by its checksum.
std::string append_checksum(std::string contents);

// The inverse of append_checksum. Returns nullopt if the checksum does not match.
std::optional<std::string> strip_checksum(std::string stored_bytes);

}  // namespace plume
