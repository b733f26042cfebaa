#include "core/pending_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <set>
#include <utility>

#include "core/files.hpp"
#include "core/text.hpp"
#include "plume/error.hpp"
#include "plume/sink.hpp"

namespace plume {
namespace {

namespace fs = std::filesystem;

struct PendingFileRegistry {
  std::mutex mutex;
  std::set<fs::path> files;
  std::map<int, double> expected_sizes;  // the expected final size, by file descriptor
};

PendingFileRegistry& get_pending_file_registry() {
  static PendingFileRegistry instance;
  return instance;
}

constexpr std::string_view hidden_prefix = ".plume-";

// Truncates the file name of `target` to 200 bytes, because NAME_MAX is 255.
std::string get_part_prefix(const fs::path& target) {
  return target.filename().native().substr(0, 200) + '.';
}

struct stat get_file_status(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  return status;
}

// Resolves `path`, so that an output replaces the target of a symbolic link and not the link.
fs::path follow_links(fs::path path) {
  std::error_code ignored_error;
  for (int link_count = 0; link_count < 40 && fs::is_symlink(path, ignored_error); ++link_count) {
    path = path.parent_path() / fs::read_symlink(path, ignored_error);
  }
  return path;
}

}  // namespace

PendingFile::PendingFile(const fs::path& target)
    : display_path_(target), target_path_(follow_links(target)) {
  struct stat target_status{};
  const bool target_exists = stat(target_path_.c_str(), &target_status) == 0;
  if (!target_exists && errno != ENOENT) throw InputError(format_write_error(get_errno_message()));
  if (target_exists && !S_ISREG(target_status.st_mode))
    throw InputError(format_write_error("it is not a regular file"));
  if (target_exists && access(target_path_.c_str(), W_OK) != 0)
    throw InputError(format_write_error(get_errno_message()));

  std::random_device random_source;
  temporary_path_ = fs::absolute(target_path_)
                        .replace_filename(fmt::format("{}{:08x}{:08x}.part", hidden_prefix,
                                                      random_source(), random_source()));
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  descriptor_ = open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) {
    throw InputError(
        format_write_error(errno == ENOENT ? "its directory does not exist" : get_errno_message()));
  }
  if (target_exists) fchmod(descriptor_, target_status.st_mode & 0777);
  get_pending_file_registry().files.insert(temporary_path_);
}

PendingFile::~PendingFile() {
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  get_pending_file_registry().expected_sizes.erase(descriptor_);
  if (descriptor_ >= 0) close(descriptor_);
  if (get_pending_file_registry().files.erase(temporary_path_) > 0) unlink(temporary_path_.c_str());
}

void PendingFile::append_bytes(std::string_view bytes) {
  checksum_.add_bytes(bytes);
  while (!bytes.empty()) {
    const ssize_t written_bytes = write(descriptor_, bytes.data(), bytes.size());
    if (written_bytes < 0 && errno != EINTR) throw_write_error(get_errno_message());
    if (written_bytes > 0) bytes.remove_prefix(written_bytes);
  }
}

void PendingFile::commit_file() {
  // The checkpoint is deleted next, so the result must already be durable.
  if (is_checkpointed_ && fdatasync(descriptor_) != 0) throw_write_error(get_errno_message());
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  get_pending_file_registry().expected_sizes.erase(descriptor_);
  if (close(std::exchange(descriptor_, -1)) != 0) throw_write_error(get_errno_message());
  if (rename(temporary_path_.c_str(), target_path_.c_str()) != 0)
    throw_write_error(get_errno_message());
  get_pending_file_registry().files.erase(temporary_path_);
  if (is_checkpointed_) synchronise_parent(target_path_);
}

PartFile PendingFile::publish_part() {
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  if (temporary_path_.filename().native().starts_with(hidden_prefix)) {
    fs::path visible_path = temporary_path_;
    visible_path.replace_filename(get_part_prefix(target_path_) +
                                  temporary_path_.filename().native().substr(hidden_prefix.size()));
    if (rename(temporary_path_.c_str(), visible_path.c_str()) != 0)
      throw_write_error(get_errno_message());
    get_pending_file_registry().files.erase(std::exchange(temporary_path_, visible_path));
    get_pending_file_registry().files.insert(temporary_path_);
  }
  is_checkpointed_ = true;
  return {.path = temporary_path_, .byte_count = get_size(), .checksum = checksum_.get_value()};
}

fs::path PendingFile::get_part_path(const PartFile& part) const {
  return temporary_path_.parent_path() / part.path.filename();
}

void PendingFile::throw_resume_error(const PartFile& part, std::string_view cause) const {
  throw InputError(format_write_error(fmt::format(
      "its part file {} cannot be resumed: {}", quote_text(get_part_path(part).string()), cause)));
}

std::optional<fs::path> PendingFile::find_part(const PartFile& part) const {
  const fs::path path = get_part_path(part);
  std::error_code ignored_error;
  const bool is_in_other_directory =
      !fs::exists(path, ignored_error) && fs::exists(part.path, ignored_error);
  if (is_in_other_directory ||
      !path.filename().native().starts_with(get_part_prefix(target_path_)) ||
      path.extension() != ".part")
    throw InputError(format_write_error(
        fmt::format("the checkpoint belongs to a run with other outputs; its part file is {}",
                    quote_text(part.path.string()))));
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  if (descriptor < 0 && errno == ENOENT) return std::nullopt;
  if (descriptor < 0) throw_resume_error(part, get_errno_message());
  // HDF5 holds an exclusive lock on a file that it is writing.
  const bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  const bool is_truncated = get_file_status(descriptor).st_size < part.byte_count;
  close(descriptor);
  if (is_locked) throw_resume_error(part, "it is locked by another run");
  return is_truncated ? std::nullopt : std::optional(path);
}

bool PendingFile::verify_part(const PartFile& part) {
  const std::optional<fs::path> path = find_part(part);
  if (!path) return false;
  std::ifstream stream(*path, std::ios::binary);
  std::string buffer(1 << 20, 0);
  verified_checksum_ = {};
  for (std::int64_t remaining_bytes = part.byte_count; remaining_bytes > 0;
       remaining_bytes -= std::ssize(buffer)) {
    buffer.resize(std::min(remaining_bytes, std::ssize(buffer)));
    if (!stream.read(buffer.data(), std::ssize(buffer))) return false;
    verified_checksum_.add_bytes(buffer);
  }
  return verified_checksum_.get_value() == part.checksum;
}

void PendingFile::resume_part(const PartFile& part, bool is_sequential) {
  const fs::path part_path = get_part_path(part);
  const int part_descriptor = open(part_path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
  if (part_descriptor < 0) throw_resume_error(part, get_errno_message());
  if (is_sequential && (ftruncate(part_descriptor, part.byte_count) != 0 ||
                        lseek(part_descriptor, 0, SEEK_END) < 0)) {
    const std::string cause = get_errno_message();
    close(part_descriptor);
    throw_resume_error(part, cause);
  }
  std::swap(checksum_, verified_checksum_);
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  close(std::exchange(descriptor_, part_descriptor));
  unlink(temporary_path_.c_str());
  get_pending_file_registry().files.erase(std::exchange(temporary_path_, part_path));
  is_resumed_ = is_checkpointed_ = true;
}

std::int64_t PendingFile::get_size() const { return get_file_status(descriptor_).st_size; }

void PendingFile::require_space(double bytes) const {
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  get_pending_file_registry().expected_sizes[descriptor_] = bytes;
  double required_bytes = 0;
  int file_count = 0;
  for (const auto& [descriptor, expected_size] : get_pending_file_registry().expected_sizes) {
    const struct stat status = get_file_status(descriptor);
    if (status.st_dev != get_file_status(descriptor_).st_dev) continue;
    required_bytes += std::max(0.0, expected_size - 512 * static_cast<double>(status.st_blocks));
    ++file_count;
  }
  std::error_code error;
  const fs::space_info space = fs::space(temporary_path_, error);
  const auto free_bytes = static_cast<double>(geteuid() == 0 ? space.free : space.available);
  if (!error && space.capacity > 0 && required_bytes > free_bytes) {
    throw InputError(format_write_error(fmt::format(
        "it requires {:.3g} GB{} and its disk has {:.3g} GB free; reduce realisations or the "
        "number of output times in time.save",
        required_bytes / 1e9, file_count > 1 ? " with the other outputs" : "", free_bytes / 1e9)));
  }
}

void PendingFile::throw_write_error(std::string_view cause) const {
  throw Error(format_write_error(cause));
}

std::string PendingFile::format_write_error(std::string_view cause) const {
  return fmt::format("cannot write {}: {}", quote_text(display_path_.string()), cause);
}

void exclude_from_cleanup(const fs::path& part_path) {
  const std::scoped_lock lock(get_pending_file_registry().mutex);
  get_pending_file_registry().files.erase(part_path);
}

void synchronise_file(const fs::path& file) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_CLOEXEC);
  const std::string cause =
      descriptor >= 0 && fdatasync(descriptor) == 0 ? "" : get_errno_message();
  if (descriptor >= 0) close(descriptor);
  if (!cause.empty())
    throw Error(fmt::format("cannot write {}: {}", quote_text(file.string()), cause));
}

void synchronise_parent(const fs::path& path) {
  const fs::path directory = fs::absolute(path).parent_path();
  const int descriptor = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

void discard_unfinished_files() {
  // The mutex stays locked, so that no other thread can create or commit a file afterwards.
  get_pending_file_registry().mutex.lock();
  for (const fs::path& file : get_pending_file_registry().files) unlink(file.c_str());
}

}  // namespace plume
