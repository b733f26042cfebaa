// The saved state of a long run, from which a later run can resume.
//
// A checkpoint is a directory of atomically written files:
//   run        the run's fingerprint, its elapsed time, and the paths of its partial outputs
//   ensemble   the ensemble's progress, and the lengths and checksums of the partial outputs
//   steps-N    results of pce and infer steps, keyed by a hash of their inputs
// A background thread writes them, after synchronising the partial outputs that they reference.
#pragma once

#include <chrono>
#include <expected>
#include <future>
#include <map>

#include "plume/solve.hpp"

namespace plume {

class Checkpoint {
 public:
  // Resumes the sinks. Throws InputError. Only rank 0 reads or writes the checkpoint.
  Checkpoint(const RunOptions& options, std::uint64_t fingerprint);
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;
  ~Checkpoint();

  // Returns the directory if it holds a checkpoint of this run or a corrupt one, or else an empty
  // path.
  [[nodiscard]] std::filesystem::path get_existing_directory() const {
    return has_checkpoint_ ? directory_ : std::filesystem::path();
  }

  // Whether to write a checkpoint now. `byte_count` is its approximate size.
  [[nodiscard]] bool is_write_due(std::size_t byte_count) const;
  void save_ensemble(const std::string& state);
  // Moves out the restored ensemble state, which is empty if there is none.
  std::string take_ensemble_state() { return std::move(ensemble_state_); }

  // Whether a result that took `compute_seconds` to compute justifies storing `byte_count` bytes.
  [[nodiscard]] bool should_record_step(std::size_t byte_count, double compute_seconds) const;
  void record_step(std::uint64_t key, std::string_view result);
  // The returned view is valid until the next call.
  std::optional<std::string_view> find_step(std::uint64_t key);

  // Blocks until the pending write has been synchronised to disk.
  void wait_for_write();
  void notify_user(const std::string& message) const;

 private:
  using Clock = std::chrono::steady_clock;
  struct StepLocation {
    int file_index;
    std::size_t offset, size;
  };

  void resume_run(double previous_run_seconds);
  void load_steps();
  // Verifies and resumes the sinks. The error value is the path of a missing or corrupt file.
  std::expected<void, std::filesystem::path> load_ensemble();
  void start_write(const std::string& name, std::string contents);
  [[nodiscard]] double get_elapsed_seconds() const;
  [[nodiscard]] std::filesystem::path get_steps_path(int file_index) const;

  const RunOptions& options_;
  std::uint64_t fingerprint_;
  std::filesystem::path directory_;  // empty if checkpointing is disabled
  std::vector<Sink*> chunk_sinks_;
  std::vector<PartFile> parts_;
  std::string ensemble_state_;

  std::map<std::uint64_t, StepLocation> step_locations_;
  int step_file_count_ = 0, loaded_file_index_ = -1;
  std::string loaded_contents_, pending_steps_;

  Clock::time_point start_time_ = Clock::now();
  double previous_run_seconds_ = 0;  // total elapsed time of the resumed runs
  double last_write_seconds_ = 0, min_write_seconds_ = 0;
  bool has_checkpoint_ = false, owns_directory_ = false, has_warned_ = false;
  std::future<void> pending_write_;
};

}  // namespace plume
