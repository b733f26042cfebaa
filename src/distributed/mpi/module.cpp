// Ranks implemented with MPI. A failed call aborts the job, under MPI's default error handler.
#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "plume/error.hpp"
#include "plume/ranks.hpp"

namespace plume {
namespace {

Ranks::RankInfo initialise_mpi() {
  // MPI is called from any pipeline thread, but never concurrently.
  int provided_thread_level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided_thread_level);
  if (provided_thread_level < MPI_THREAD_SERIALIZED)
    throw Error("the MPI library does not support MPI_THREAD_SERIALIZED");
  Ranks::RankInfo rank_info;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_info.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &rank_info.rank_count);
  MPI_Comm machine_communicator = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                      &machine_communicator);
  MPI_Comm_rank(machine_communicator, &rank_info.local_rank);
  MPI_Comm_size(machine_communicator, &rank_info.local_rank_count);
  MPI_Comm_free(&machine_communicator);
  return rank_info;
}

// MPI counts have type int, so `bytes` is transferred in blocks of at most 1 GiB.
template <class Bytes, class Transfer>
void for_each_block(Bytes bytes, Transfer transfer_block) {
  while (!bytes.empty()) {
    const std::size_t length = std::min<std::size_t>(bytes.size(), 1 << 30);
    transfer_block(bytes.data(), static_cast<int>(length));
    bytes = bytes.subspan(length);
  }
}

class MpiRanks final : public LaunchedRanks {
 public:
  MpiRanks() : LaunchedRanks(initialise_mpi()) {}

  void send_bytes(int destination_rank, std::span<const std::byte> bytes) override {
    for_each_block(bytes, [&](const void* data, int length) {
      MPI_Send(data, length, MPI_BYTE, destination_rank, 0, MPI_COMM_WORLD);
    });
  }
  void receive_bytes(int source_rank, std::span<std::byte> bytes) override {
    for_each_block(bytes, [&](void* data, int length) {
      MPI_Recv(data, length, MPI_BYTE, source_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
  }
  void broadcast_bytes(int source_rank, std::span<std::byte> bytes) override {
    for_each_block(bytes, [&](void* data, int length) {
      MPI_Bcast(data, length, MPI_BYTE, source_rank, MPI_COMM_WORLD);
    });
  }

  void finalise_ranks() override { MPI_Finalize(); }
  [[noreturn]] void abort_ranks(int exit_status) override {
    MPI_Abort(MPI_COMM_WORLD, exit_status);
    std::_Exit(exit_status);
  }
};

}  // namespace

extern "C" LaunchedRanks* plume_join_mpi() {
  static MpiRanks ranks;
  return &ranks;
}

}  // namespace plume
