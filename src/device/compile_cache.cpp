#include "device/compile_cache.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/checksum.hpp"
#include "core/files.hpp"
#include "core/pending_file.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_entries = 1000;

// Cached binaries are executed, so returns false unless `directory` is writable, is owned by this
// user, has no group or other permissions, and is on a file system that allows execution.
bool create_private_directory(const fs::path& directory) {
  std::error_code ignored_error;
  fs::create_directories(directory.parent_path(), ignored_error);
  mkdir(directory.c_str(), 0700);
  struct stat status{};
  struct statvfs file_system{};
  return lstat(directory.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & 077) == 0 &&
         access(directory.c_str(), W_OK) == 0 && statvfs(directory.c_str(), &file_system) == 0 &&
         (file_system.f_flag & ST_NOEXEC) == 0;
}

fs::path find_cache_directory() {
  std::vector<fs::path> candidates;
  const auto add_candidate = [&](const char* variable, const std::string& subdirectory) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0')
      candidates.push_back(fs::absolute(value) / subdirectory);
  };
  const std::string user_directory = fmt::format("plume-kernels-{}", geteuid());
  add_candidate("PLUME_CACHE_DIR", "kernels");
  add_candidate("XDG_CACHE_HOME", "plume/kernels");
  add_candidate("HOME", ".cache/plume/kernels");
  add_candidate("TMPDIR", user_directory);
  candidates.push_back(fs::path("/tmp") / user_directory);
  const auto selected_directory = std::ranges::find_if(candidates, create_private_directory);
  if (selected_directory == candidates.end()) {
    throw InputError(fmt::format(
        "there is no private, writable directory for compiled kernels (first candidate: {}); set "
        "PLUME_CACHE_DIR",
        candidates.front().string()));
  }
  return *selected_directory;
}

void evict_oldest_entries(const fs::path& directory) {
  std::error_code ignored_error;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored_error)) {
    if (entry.path().extension() == ".kernel") {
      entries.emplace_back(entry.last_write_time(ignored_error), entry.path());
    }
  }
  std::ranges::sort(entries, std::greater());
  for (std::size_t i = max_entries; i < entries.size(); ++i)
    fs::remove(entries[i].second, ignored_error);
}

}  // namespace

CacheEntry get_cached_binary(const std::string& key,
                             const std::function<void(const fs::path&)>& build_binary) {
  const fs::path file =
      find_cache_directory() / fmt::format("{:016x}.kernel", compute_checksum(key));
  if (const auto cached_bytes = read_file(file).and_then(strip_checksum);
      cached_bytes && cached_bytes->ends_with(key)) {
    std::error_code ignored_error;
    fs::last_write_time(file, fs::file_time_type::clock::now(), ignored_error);
    return {file, cached_bytes->substr(0, cached_bytes->size() - key.size())};
  }
  const PendingFile output(file);
  build_binary(output.get_temporary_path());
  std::optional<std::string> binary = read_file(output.get_temporary_path());
  if (!binary) output.throw_write_error("the compiler's output cannot be read");
  PendingFile entry(file);
  entry.append_bytes(append_checksum(*binary + key));
  entry.commit_file();
  evict_oldest_entries(file.parent_path());
  return {file, std::move(*binary)};
}

}  // namespace plume
