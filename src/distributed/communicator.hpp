// Typed communication between the ranks of a run. A null Ranks pointer means a single rank.
#pragma once

#include <cstdint>
#include <string>

#include "plume/error.hpp"
#include "plume/ranks.hpp"

namespace plume {

class Communicator {
 public:
  explicit Communicator(Ranks* ranks) : ranks_(ranks) {}

  [[nodiscard]] int get_rank() const { return ranks_ == nullptr ? 0 : ranks_->info.rank; }
  [[nodiscard]] int get_rank_count() const {
    return ranks_ == nullptr ? 1 : ranks_->info.rank_count;
  }
  [[nodiscard]] bool is_root() const { return get_rank() == 0; }

  template <class T>
  void send_values(int destination_rank, std::span<T> values) const {
    ranks_->send_bytes(destination_rank, std::as_bytes(values));
  }
  template <class T>
  void receive_values(int source_rank, std::span<T> values) const {
    ranks_->receive_bytes(source_rank, std::as_writable_bytes(values));
  }
  template <class T>
  void broadcast_values(int source_rank, std::span<T> values) const {
    if (get_rank_count() > 1) ranks_->broadcast_bytes(source_rank, std::as_writable_bytes(values));
  }

  // Transfers a variable-length message, preceded by its length.
  void send_message(int destination_rank, const std::string& message) const {
    const std::size_t length = message.size();
    send_values(destination_rank, std::span(&length, 1));
    send_values(destination_rank, std::span(message));
  }
  [[nodiscard]] std::string receive_message(int source_rank) const {
    std::size_t length = 0;
    receive_values(source_rank, std::span(&length, 1));
    std::string message(length, 0);
    receive_values(source_rank, std::span(message));
    return message;
  }

  // Returns rank 0's `value` on every rank.
  template <class T>
  [[nodiscard]] T broadcast_from_root(T value) const {
    broadcast_values(0, std::span(&value, 1));
    return value;
  }

  // Each rank plans independently. Throws Error on a rank whose `key` differs from rank 0's.
  void check_matches_root(std::uint64_t key) const {
    if (broadcast_from_root(key) != key)
      throw Error("rank " + std::to_string(get_rank()) +
                  "'s execution plan differs from that of rank 0; all ranks require the same CPU "
                  "and GPU type");
  }

 private:
  Ranks* ranks_;
};

}  // namespace plume
