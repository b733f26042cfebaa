/// @file
/// Streaming output of solve().
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "plume/problem.hpp"
#include "plume/result.hpp"

namespace plume {

/// A non-owning view of consecutive realisations in host memory. The next chunk reuses the memory.
struct Chunk {
  std::int64_t first_index = 0;        ///< The index of the first realisation in the ensemble.
  std::int64_t realisation_count = 0;  ///< The number of realisations.
  std::int64_t stride = 0;  ///< The distance between rows of `values` and `inputs`, in elements.
  /// [time][variable][realisation], followed by [stop variable][realisation].
  const double* values = nullptr;
  const double* inputs = nullptr;  ///< [input][realisation].
  const Status* status = nullptr;  ///< [realisation].
  /// [realisation]: the time up to which its values are valid. This is the end of the span, unless
  /// the realisation failed or stopped.
  const double* valid_until = nullptr;
};

/// A partially written output file, as a checkpoint records it.
struct PartFile {
  std::filesystem::path path;   ///< The path of the .part file.
  std::int64_t byte_count = 0;  ///< The number of bytes written.
  std::int64_t row_count = 0;   ///< The number of rows written, for a non-sequential format.
  std::uint64_t checksum = 0;   ///< Of the first `byte_count` bytes, or the first `row_count` rows.
};

/// A consumer of the output of solve(). Chunks arrive in order, one at a time, on any thread. An
/// exception from any method ends the run.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  /// @return Whether the sink needs trajectories. If no sink does, they stay in device memory.
  [[nodiscard]] virtual bool needs_chunks() const { return true; }

  /// Receives the dimensions and labels of the ensemble, before the first chunk.
  virtual void begin_output(const Shape& /*shape*/) {}
  /// Receives the next chunk. Its pointers are valid only during the call.
  virtual void consume_chunk(const Chunk& /*chunk*/) {}
  /// Receives the problem and its result, after the last chunk.
  virtual void finish_output(const Problem& /*problem*/, const Result& /*result*/) {}
  /// Called after finish_output() has returned for every sink. No existing result may be replaced
  /// before this call.
  virtual void commit_output() {}

  /// @return Whether a sink that needs chunks implements flush_part(), verify_part() and
  ///   resume_part().
  [[nodiscard]] virtual bool is_resumable() const { return false; }
  /// Flushes all consumed chunks to the operating system.
  /// @return The state of the file, to be stored in the checkpoint.
  virtual PartFile flush_part() { return {}; }
  /// Checks a part that flush_part() returned in an earlier run. It is called for every sink before
  /// any resume_part().
  /// @return Whether the file is intact. If not, no sink is resumed and the run restarts.
  virtual bool verify_part(const PartFile& /*part*/) { return true; }
  /// Continues writing a verified part. It is called before begin_output().
  virtual void resume_part(const PartFile& /*part*/) {}
};

/// Opens an output file for solve().
/// @param file The path. Its extension, .csv, .nc or .npy, selects the format.
/// @return A sink for RunOptions::sinks.
/// @throws InputError If the extension is unsupported or `file` cannot be written.
std::unique_ptr<Sink> open_output(const std::filesystem::path& file);

/// Opens an output file for the trajectories of solve().
/// @param file The path. Its extension, .csv or .npy, selects the format.
/// @return A sink for RunOptions::sinks.
/// @throws InputError If the extension is unsupported or `file` cannot be written.
std::unique_ptr<Sink> open_trajectories(const std::filesystem::path& file);

/// Checks that no output would overwrite an input or another output.
/// @param problem Its problem file and its tables are inputs.
/// @param outputs The paths of the output files.
/// @param table The sweep table, which is also an input. May be empty.
/// @throws InputError If a path in `outputs` is a duplicate or is an input.
void check_outputs(const Problem& problem, const std::vector<std::filesystem::path>& outputs,
                   const std::filesystem::path& table = {});

/// Removes all uncommitted output files. Call it only when the process is about to terminate on a
/// signal: later attempts to open or commit a file block indefinitely.
void discard_unfinished_files();

}  // namespace plume
