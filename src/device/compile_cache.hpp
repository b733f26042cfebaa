#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace plume {

struct CacheEntry {
  std::filesystem::path path;
  std::string binary;
};

// Returns the entry for `key`, which must contain everything that the binary depends on. If it is
// missing or corrupt, `build_binary` is called to write a binary to its path argument.
//
// The file holds the binary, then the key, then a checksum of both; loaders ignore the last two.
// The key detects a hash collision, and the checksum detects corruption.
CacheEntry get_cached_binary(const std::string& key,
                             const std::function<void(const std::filesystem::path&)>& build_binary);

}  // namespace plume
