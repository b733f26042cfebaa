#include "core/checksum.hpp"

// Compiles xxHash into this file, so that it is not a run-time dependency.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/bytes.hpp"

namespace plume {

struct RunningChecksum::State {
  XXH3_state_t xxh3;
};

std::uint64_t compute_checksum(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

RunningChecksum::RunningChecksum() : state_(new State{}, [](State* state) { delete state; }) {
  XXH3_64bits_reset(&state_->xxh3);
}

void RunningChecksum::add_bytes(std::string_view bytes) {
  XXH3_64bits_update(&state_->xxh3, bytes.data(), bytes.size());
}

std::uint64_t RunningChecksum::get_value() const { return XXH3_64bits_digest(&state_->xxh3); }

std::string append_checksum(std::string contents) {
  pack_values(contents, compute_checksum(contents));
  return contents;
}

std::optional<std::string> strip_checksum(std::string stored_bytes) {
  std::uint64_t checksum = 0;
  if (stored_bytes.size() < sizeof checksum) return std::nullopt;
  std::string_view trailer =
      std::string_view(stored_bytes).substr(stored_bytes.size() - sizeof checksum);
  unpack_values(trailer, checksum);
  stored_bytes.resize(stored_bytes.size() - sizeof checksum);
  if (compute_checksum(stored_bytes) != checksum) return std::nullopt;
  return stored_bytes;
}

}  // namespace plume
