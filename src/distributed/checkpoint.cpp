#include "distributed/checkpoint.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/bytes.hpp"
#include "core/checksum.hpp"
#include "core/files.hpp"
#include "core/pending_file.hpp"
#include "core/text.hpp"
#include "distributed/communicator.hpp"

namespace plume {
namespace {

namespace fs = std::filesystem;

// Writes `contents` followed by its checksum, atomically and durably.
void write_checksummed_file(const fs::path& file, std::string contents) {
  PendingFile pending_file(file);
  pending_file.append_bytes(append_checksum(std::move(contents)));
  synchronise_file(pending_file.get_temporary_path());
  pending_file.commit_file();
  synchronise_parent(file);
}

// Returns nullopt if the file is missing or fails its checksum.
std::optional<std::string> read_checksummed_file(const fs::path& file) {
  return read_file(file).and_then(strip_checksum);
}

struct CheckpointHeader {
  std::uint64_t fingerprint = 0;
  double elapsed_seconds = 0;
  std::vector<fs::path> parts;
  bool is_corrupt = false;  // if true, the other members are unknown
};

std::optional<CheckpointHeader> read_header(const fs::path& directory) {
  const std::optional<std::string> contents = read_checksummed_file(directory / "run");
  if (!contents) {
    std::error_code ignored_error;
    if (!fs::exists(directory / "run", ignored_error)) return std::nullopt;
    // A file named `run` in a directory with no other checkpoint file may be a user file.
    if (fs::exists(directory / "ensemble", ignored_error) ||
        fs::exists(directory / "steps-0", ignored_error))
      return CheckpointHeader{.is_corrupt = true};
    throw InputError(
        fmt::format("checksum mismatch in {}; delete it, or specify another directory "
                    "for the checkpoint",
                    quote_text((directory / "run").string())));
  }
  CheckpointHeader header;
  std::string_view bytes = *contents;
  unpack_values(bytes, header.fingerprint, header.elapsed_seconds);
  for (std::string part; !bytes.empty(); header.parts.push_back(directory / part))
    unpack_values(bytes, part);
  return header;
}

}  // namespace

// `directory` may contain user files, so only checkpoint files are removed. `run` is removed last,
// so that leftover files cannot be attributed to another run.
void discard_checkpoint(const fs::path& directory) {
  const std::optional<CheckpointHeader> header =
      directory.empty() ? std::nullopt : read_header(directory);
  if (!header) return;
  std::error_code ignored_error;
  for (const fs::path& part : header->parts) {
    if (part.extension() == ".part") fs::remove(part, ignored_error);
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored_error)) {
    const std::string name = entry.path().filename();
    if (name == "ensemble" || name.starts_with("steps-") || name.starts_with(".plume-"))
      fs::remove(entry, ignored_error);
  }
  fs::remove(directory / "run", ignored_error);
  fs::remove(directory, ignored_error);
}

Checkpoint::Checkpoint(const RunOptions& options, std::uint64_t fingerprint)
    : options_(options), fingerprint_(fingerprint) {
  if (!Communicator(options.ranks).is_root()) return;
  if (options.should_resume && options.checkpoint_directory.empty())
    throw InputError("resuming a run requires an output file or a checkpoint directory");
  directory_ = options.checkpoint_directory;
  if (directory_.empty()) return;
  std::ranges::copy_if(options.sinks, std::back_inserter(chunk_sinks_), &Sink::needs_chunks);
  if (!std::ranges::all_of(chunk_sinks_, &Sink::is_resumable))
    throw InputError(
        fmt::format("a checkpoint cannot store in-memory trajectories; write them to a file, or "
                    "omit the checkpoint directory {}",
                    quote_text(directory_.string())));

  const std::string quoted_directory = quote_text(directory_.string());
  const std::optional<CheckpointHeader> header = read_header(directory_);
  if (!header) {
    if (options.should_resume)
      notify_user(fmt::format("there is no checkpoint {}, so the run starts from the beginning",
                              quoted_directory));
  } else if (header->is_corrupt) {
    has_checkpoint_ = true;
    notify_user(
        fmt::format("checksum mismatch in {}, so the run starts from the beginning; the .part "
                    "files of the earlier run can be deleted",
                    quote_text((directory_ / "run").string())));
  } else if (header->fingerprint != fingerprint) {
    if (options.should_resume)
      throw InputError(
          fmt::format("the checkpoint {} belongs to another run: the command, the problem, its "
                      "tables, its settings or Plume's version differ",
                      quoted_directory));
    notify_user(fmt::format("{} belongs to another run; a new checkpoint will replace it",
                            quoted_directory));
  } else if (options.should_resume) {
    for (const fs::path& part : header->parts) parts_.push_back({part});
    has_checkpoint_ = true;
    resume_run(header->elapsed_seconds);
  } else {
    notify_user(fmt::format(
        "--resume would continue from {}; it is preserved until this run exceeds its elapsed time",
        quoted_directory));
    has_checkpoint_ = true;
    min_write_seconds_ = header->elapsed_seconds;
  }
}

Checkpoint::~Checkpoint() {
  if (pending_write_.valid()) pending_write_.wait();
}

void Checkpoint::resume_run(double previous_run_seconds) {
  load_steps();
  if (fs::exists(directory_ / "ensemble")) {
    if (const auto load_result = load_ensemble(); !load_result) {
      notify_user(
          fmt::format("{} is missing or fails its checksum, so the run starts from the beginning",
                      quote_text(load_result.error().lexically_normal().string())));
      step_locations_.clear();
      discard_checkpoint(directory_);  // frees the disk space that the new outputs need
    }
  }
  // An empty checkpoint is replaced at this run's first write.
  owns_directory_ = !ensemble_state_.empty() || !step_locations_.empty();
  if (!owns_directory_) {
    step_file_count_ = 0;
    parts_.clear();
    return;
  }
  previous_run_seconds_ = previous_run_seconds;
  notify_user(fmt::format("resuming from the checkpoint {}, which covers {:.0f} s of run time",
                          quote_text(directory_.string()), previous_run_seconds_));
}

void Checkpoint::load_steps() {
  for (; fs::exists(get_steps_path(step_file_count_)); ++step_file_count_) {
    const std::optional<std::string> contents =
        read_checksummed_file(get_steps_path(step_file_count_));
    if (!contents) {
      notify_user(fmt::format("checksum mismatch in {}, so its steps are recomputed",
                              quote_text(get_steps_path(step_file_count_).string())));
      continue;
    }
    for (std::string_view bytes = *contents; !bytes.empty();) {
      std::uint64_t key = 0;
      std::size_t size = 0;
      unpack_values(bytes, key, size);
      step_locations_[key] = {step_file_count_, contents->size() - bytes.size(), size};
      bytes = bytes.substr(size);
    }
  }
}

std::expected<void, fs::path> Checkpoint::load_ensemble() {
  if (parts_.size() != chunk_sinks_.size())
    throw InputError(fmt::format(
        "the checkpoint {} belongs to a run with other outputs: it has {} part files; expected {}",
        quote_text(directory_.string()), parts_.size(), chunk_sinks_.size()));
  const std::optional<std::string> contents = read_checksummed_file(directory_ / "ensemble");
  if (!contents) return std::unexpected(directory_ / "ensemble");
  std::string_view bytes = *contents;
  // Verify every sink, so that a mismatched target is reported before any file is deleted.
  std::optional<fs::path> corrupt_path;
  for (const auto& [sink, part] : std::views::zip(chunk_sinks_, parts_)) {
    unpack_values(bytes, part.byte_count, part.row_count, part.checksum);
    if (!sink->verify_part(part)) corrupt_path = part.path;
  }
  if (corrupt_path) return std::unexpected(*corrupt_path);
  for (const auto& [sink, part] : std::views::zip(chunk_sinks_, parts_)) sink->resume_part(part);
  ensemble_state_ = bytes;
  return {};
}

double Checkpoint::get_elapsed_seconds() const {
  return std::chrono::duration<double>(Clock::now() - start_time_).count();
}

fs::path Checkpoint::get_steps_path(int file_index) const {
  return directory_ / fmt::format("steps-{}", file_index);
}

void Checkpoint::notify_user(const std::string& message) const {
  if (options_.message_callback) options_.message_callback(message);
}

bool Checkpoint::is_write_due(std::size_t byte_count) const {
  if (directory_.empty() || get_elapsed_seconds() < min_write_seconds_) return false;
  if (options_.checkpoint_interval_seconds)
    return get_elapsed_seconds() - last_write_seconds_ >= *options_.checkpoint_interval_seconds;
  if (pending_write_.valid() &&
      pending_write_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return false;
  return get_elapsed_seconds() - last_write_seconds_ >=
         std::max(std::clamp(get_elapsed_seconds() / 20, 2.0, 60.0),
                  static_cast<double>(byte_count) / 20e6);
}

void Checkpoint::save_ensemble(const std::string& state) {
  wait_for_write();
  std::string contents;
  parts_.clear();
  for (Sink* sink : chunk_sinks_) {
    const PartFile& part = parts_.emplace_back(sink->flush_part());
    pack_values(contents, part.byte_count, part.row_count, part.checksum);
  }
  start_write("ensemble", contents + state);
}

bool Checkpoint::should_record_step(std::size_t byte_count, double compute_seconds) const {
  return !directory_.empty() && (options_.checkpoint_interval_seconds == 0 ||
                                 static_cast<double>(byte_count) < 20e6 * compute_seconds);
}

void Checkpoint::record_step(std::uint64_t key, std::string_view result) {
  // Bounds pending_steps_, which cannot be written while an earlier checkpoint is preserved.
  if (pending_steps_.size() < 256 << 20) pack_values(pending_steps_, key, result);
  if (!is_write_due(/*byte_count=*/0)) return;
  wait_for_write();
  start_write(get_steps_path(step_file_count_++).filename(), std::exchange(pending_steps_, {}));
}

std::optional<std::string_view> Checkpoint::find_step(std::uint64_t key) {
  const auto entry = step_locations_.find(key);
  if (entry == step_locations_.end()) return std::nullopt;
  const StepLocation& location = entry->second;
  if (std::exchange(loaded_file_index_, location.file_index) != location.file_index)
    loaded_contents_ = read_checksummed_file(get_steps_path(location.file_index)).value_or("");
  if (loaded_contents_.empty()) return std::nullopt;  // corrupted after resume_run() read it
  return std::string_view(loaded_contents_).substr(location.offset, location.size);
}

void Checkpoint::start_write(const std::string& name, std::string contents) {
  last_write_seconds_ = get_elapsed_seconds();
  has_checkpoint_ = true;
  pending_write_ = std::async(
      std::launch::async, [this, name, parts = parts_, contents = std::move(contents)]() mutable {
        std::string header;
        pack_values(header, fingerprint_, previous_run_seconds_ + get_elapsed_seconds());
        for (const PartFile& part : parts) {
          synchronise_file(part.path);
          synchronise_parent(part.path);
        }
        if (!owns_directory_) discard_checkpoint(directory_);
        std::error_code ignored_error;
        if (fs::create_directory(directory_, ignored_error)) synchronise_parent(directory_);
        for (const PartFile& part : parts)
          pack_values(header, fs::proximate(part.path, directory_, ignored_error).native());
        write_checksummed_file(directory_ / "run", header);
        owns_directory_ = true;
        for (const PartFile& part : parts) exclude_from_cleanup(part.path);
        write_checksummed_file(directory_ / name, std::move(contents));
      });
}

// A write error produces one warning and does not abort the run.
void Checkpoint::wait_for_write() {
  if (!pending_write_.valid()) return;
  try {
    pending_write_.get();
  } catch (const Error& error) {
    if (!std::exchange(has_warned_, true))
      notify_user(fmt::format("checkpoint write failed: {}", error.what()));
  }
}

}  // namespace plume
