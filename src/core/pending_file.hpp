// Writing files atomically and durably.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "core/checksum.hpp"
#include "plume/sink.hpp"

namespace plume {

// A temporary file in the directory of its target. commit_file() renames it to the target;
// otherwise the destructor removes it.
class PendingFile {
 public:
  // Throws InputError if the target cannot be written.
  explicit PendingFile(const std::filesystem::path& target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  // For libraries and programs that open the file themselves.
  [[nodiscard]] const std::filesystem::path& get_temporary_path() const { return temporary_path_; }

  void append_bytes(std::string_view bytes);
  void commit_file();

  // Renames the hidden temporary file to TARGET.HEX_ID.part, and returns its state. The destructor
  // still removes it, unless exclude_from_cleanup() is called.
  PartFile publish_part();
  // Returns the path of the part file of an earlier run, or nullopt if it is missing or shorter
  // than part.byte_count. Throws InputError if it belongs to another target, is locked, or cannot
  // be opened.
  [[nodiscard]] std::optional<std::filesystem::path> find_part(const PartFile& part) const;
  // Whether find_part() finds a file that still starts with the bytes that were appended to it.
  bool verify_part(const PartFile& part);
  // Continues writing `part`. If `is_sequential`, verify_part() must have accepted it, and it is
  // truncated to part.byte_count. Throws InputError.
  void resume_part(const PartFile& part, bool is_sequential);
  [[nodiscard]] bool is_resumed() const { return is_resumed_; }

  // Records `bytes` as the expected final size. Throws InputError if the bytes not yet allocated,
  // summed over the pending files on the same file system, exceed its free space.
  void require_space(double bytes) const;
  [[nodiscard]] std::int64_t get_size() const;

  // Throws Error, naming the target.
  [[noreturn]] void throw_write_error(std::string_view cause) const;

 private:
  [[nodiscard]] std::string format_write_error(std::string_view cause) const;
  [[nodiscard]] std::filesystem::path get_part_path(const PartFile& part) const;
  [[noreturn]] void throw_resume_error(const PartFile& part, std::string_view cause) const;

  std::filesystem::path display_path_;  // the target path before symbolic links are resolved
  std::filesystem::path target_path_;
  std::filesystem::path temporary_path_;
  int descriptor_ = -1;
  bool is_resumed_ = false;
  bool is_checkpointed_ = false;
  RunningChecksum checksum_;           // of all appended bytes
  RunningChecksum verified_checksum_;  // set by verify_part(), used by resume_part()
};

// Excludes `part_path` from cleanup, so that a later run can resume it.
void exclude_from_cleanup(const std::filesystem::path& part_path);

// Blocks until the contents of `file` are on disk. Throws Error.
void synchronise_file(const std::filesystem::path& file);

// Blocks until the directory entry of `path` is on disk, where the file system supports that.
void synchronise_parent(const std::filesystem::path& path);

}  // namespace plume
