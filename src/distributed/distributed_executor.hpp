// Distributes the expensive steps of pce and infer across the ranks, and records their results in
// the checkpoint. Every rank, and a resumed run, repeats the cheap computation between steps.
#pragma once

#include "device/device.hpp"
#include "distributed/checkpoint.hpp"
#include "distributed/communicator.hpp"

namespace plume {

// One array of a step's result, indexed as [row][member].
struct ResultBuffer {
  const DeviceArray<double>& array;
  std::int64_t row_count, stride;
};

class DistributedExecutor {
 public:
  DistributedExecutor(Communicator communicator, Checkpoint& checkpoint, bool has_checkpoint)
      : communicator_(communicator), checkpoint_(checkpoint), has_checkpoint_(has_checkpoint) {}

  using RangeTask = std::function<void(std::int64_t first_member, std::int64_t range_length)>;

  // Fills `buffers` on the device for `member_count` members. `run_range` computes a range of
  // members that starts at a multiple of `granularity`. `inputs` distinguishes this step from any
  // other at the same position in the step sequence.
  void run_step(std::string_view inputs, std::span<const ResultBuffer> buffers,
                std::int64_t member_count, std::int64_t granularity, const RangeTask& run_range);

 private:
  bool restore_step(std::span<const ResultBuffer> buffers, std::int64_t member_count);

  Communicator communicator_;
  Checkpoint& checkpoint_;
  bool has_checkpoint_;
  std::uint64_t key_ = 0;  // cumulative hash of the steps' inputs
};

}  // namespace plume
