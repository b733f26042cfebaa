// The sinks that write files. Each constructor throws InputError if its file cannot be written.
#pragma once

#include <filesystem>
#include <memory>

#include "core/pending_file.hpp"
#include "plume/infer.hpp"
#include "plume/pce.hpp"

namespace plume {

class FileSink : public Sink {
 public:
  explicit FileSink(const std::filesystem::path& file) : file_(file) {}
  void commit_output() override { file_.commit_file(); }
  [[nodiscard]] bool is_resumable() const override { return true; }
  PartFile flush_part() override { return file_.publish_part(); }
  bool verify_part(const PartFile& part) override { return file_.verify_part(part); }
  void resume_part(const PartFile& part) override { file_.resume_part(part, true); }

 protected:
  PendingFile file_;
};

using OpenSink = std::unique_ptr<Sink>(const std::filesystem::path& file);

OpenSink open_summary_csv, open_trajectory_csv, open_npy;
std::unique_ptr<PceOutput> open_expansion_csv(const std::filesystem::path& file);

std::unique_ptr<InferOutput> open_posterior_csv(const std::filesystem::path& file);

// The size in bytes of all trajectories, at shape.precision.
double get_trajectory_bytes(const Shape& shape);

}  // namespace plume
