#include "distributed/distributed_executor.hpp"

#include "core/bytes.hpp"
#include "core/checksum.hpp"
#include "core/stopwatch.hpp"

namespace plume {
namespace {

std::size_t compute_byte_count(std::span<const ResultBuffer> buffers, std::int64_t member_count) {
  std::size_t byte_count = 0;
  for (const ResultBuffer& buffer : buffers)
    byte_count += buffer.row_count * member_count * sizeof(double);
  return byte_count;
}

template <class Visitor>
void for_each_row(std::span<const ResultBuffer> buffers, std::int64_t first_member,
                  std::int64_t range_length, Visitor visit_row) {
  for (const ResultBuffer& buffer : buffers) {
    for (std::int64_t row = 0; row < buffer.row_count; ++row)
      visit_row(std::span(buffer.array.get_host_data() + row * buffer.stride + first_member,
                          range_length));
  }
}

std::string gather_columns(std::span<const ResultBuffer> buffers, std::int64_t first_member,
                           std::int64_t range_length) {
  std::string bytes;
  bytes.reserve(compute_byte_count(buffers, range_length));
  for_each_row(buffers, first_member, range_length,
               [&](std::span<double> row) { bytes += to_byte_view(row); });
  return bytes;
}

void scatter_columns(std::span<const ResultBuffer> buffers, std::int64_t first_member,
                     std::int64_t range_length, std::string_view bytes) {
  for_each_row(buffers, first_member, range_length, [&](std::span<double> row) {
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(row.data()), row.size_bytes()));
  });
}

}  // namespace

bool DistributedExecutor::restore_step(std::span<const ResultBuffer> buffers,
                                       std::int64_t member_count) {
  const std::optional<std::string_view> stored_result = checkpoint_.find_step(key_);
  if (!communicator_.broadcast_from_root(
          stored_result && stored_result->size() == compute_byte_count(buffers, member_count)))
    return false;
  std::string bytes(stored_result.value_or(""));
  bytes.resize(compute_byte_count(buffers, member_count));
  communicator_.broadcast_values(0, std::span(bytes));
  scatter_columns(buffers, 0, member_count, bytes);
  for (const ResultBuffer& buffer : buffers)
    buffer.array.copy_to_device(buffer.row_count * buffer.stride);
  return true;
}

void DistributedExecutor::run_step(std::string_view inputs, std::span<const ResultBuffer> buffers,
                                   std::int64_t member_count, std::int64_t granularity,
                                   const RangeTask& run_range) {
  if (communicator_.get_rank_count() == 1 && !has_checkpoint_) return run_range(0, member_count);
  key_ = compute_checksum(inputs, key_);
  communicator_.check_matches_root(key_ + granularity);
  if (restore_step(buffers, member_count)) return;

  const std::int64_t block_count = (member_count + granularity - 1) / granularity;
  const auto get_first_member = [&](int rank) {
    return std::min((block_count * rank + communicator_.get_rank_count() - 1) /
                        communicator_.get_rank_count() * granularity,
                    member_count);
  };
  const auto get_member_count = [&](int rank) {
    return get_first_member(rank + 1) - get_first_member(rank);
  };
  double compute_seconds = 0;
  if (get_member_count(communicator_.get_rank()) > 0)
    time_call(compute_seconds, [&] {
      run_range(get_first_member(communicator_.get_rank()),
                get_member_count(communicator_.get_rank()));
    });
  const bool should_record =
      checkpoint_.should_record_step(compute_byte_count(buffers, member_count), compute_seconds);
  if (communicator_.get_rank_count() == 1 && !should_record) return;

  for (const ResultBuffer& buffer : buffers)
    buffer.array.copy_to_host(buffer.row_count * buffer.stride);
  for (int rank = 0; rank < communicator_.get_rank_count() && communicator_.get_rank_count() > 1;
       ++rank) {
    std::string bytes =
        rank == communicator_.get_rank()
            ? gather_columns(buffers, get_first_member(rank), get_member_count(rank))
            : std::string(compute_byte_count(buffers, get_member_count(rank)), 0);
    communicator_.broadcast_values(rank, std::span(bytes));
    if (rank != communicator_.get_rank())
      scatter_columns(buffers, get_first_member(rank), get_member_count(rank), bytes);
  }
  if (communicator_.get_rank_count() > 1) {
    for (const ResultBuffer& buffer : buffers)
      buffer.array.copy_to_device(buffer.row_count * buffer.stride);
  }
  if (should_record) checkpoint_.record_step(key_, gather_columns(buffers, 0, member_count));
}

}  // namespace plume
