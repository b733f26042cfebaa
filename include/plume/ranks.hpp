/// @file
/// Communication between the ranks of one run: processes, or threads with one GPU each.
#pragma once

#include <cstddef>
#include <span>

namespace plume {

/// A communicator. Every rank must call solve(), pce() or infer() with the same problem. Only rank
/// 0 has sinks, writes the checkpoint and receives the result.
///
/// Buffers are in host memory, and have the same length on the sending and the receiving ranks.
/// Every transfer blocks until its buffer may be reused.
class Ranks {
 public:
  /// The position of one rank in the communicator.
  struct RankInfo {
    int rank = 0;              ///< The index of this rank.
    int rank_count = 1;        ///< The number of ranks.
    int local_rank = 0;        ///< The index of this rank among the processes on its machine.
    int local_rank_count = 1;  ///< The number of processes on that machine.
  };

  /// @param rank_info The position of the calling rank.
  explicit Ranks(RankInfo rank_info) : info(rank_info) {}
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  virtual ~Ranks() = default;

  /// Sends `bytes` to `destination_rank`.
  virtual void send_bytes(int destination_rank, std::span<const std::byte> bytes) = 0;
  /// Fills `bytes` with the next message from `source_rank`.
  virtual void receive_bytes(int source_rank, std::span<std::byte> bytes) = 0;
  /// Copies `bytes` from `source_rank` to all other ranks. Every rank must call it.
  virtual void broadcast_bytes(int source_rank, std::span<std::byte> bytes) = 0;

  const RankInfo info;  ///< The position of the calling rank.
};

/// The communicator of the processes that mpirun or srun started.
class LaunchedRanks : public Ranks {
 public:
  using Ranks::Ranks;

  /// Finalises MPI. No transfer may follow.
  virtual void finalise_ranks() = 0;
  /// Terminates all processes with the exit status `status`.
  [[noreturn]] virtual void abort_ranks(int status) = 0;
};

/// Initialises MPI on the first call.
/// @return The communicator, which the library owns; null unless a launcher started several
///   processes.
/// @throws InputError If MPI cannot be initialised.
LaunchedRanks* launched_ranks();

}  // namespace plume
