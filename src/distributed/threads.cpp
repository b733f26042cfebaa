#include "distributed/threads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "plume/error.hpp"

namespace plume {
namespace {

struct MessageExchange {
  std::mutex mutex;
  std::condition_variable state_changed;
  // Keyed by (source rank, destination rank).
  std::map<std::pair<int, int>, std::span<const std::byte>> pending_messages;
  std::exception_ptr first_exception;
};

class ThreadRanks final : public Ranks {
 public:
  ThreadRanks(MessageExchange& exchange, int rank, int rank_count)
      : Ranks({rank, rank_count}), exchange_(exchange) {}

  void send_bytes(int destination_rank, std::span<const std::byte> bytes) override {
    std::unique_lock lock(exchange_.mutex);
    exchange_.pending_messages[{info.rank, destination_rank}] = bytes;
    exchange_.state_changed.notify_all();
    wait_until(lock,
               [&] { return !exchange_.pending_messages.contains({info.rank, destination_rank}); });
  }

  void receive_bytes(int source_rank, std::span<std::byte> bytes) override {
    std::unique_lock lock(exchange_.mutex);
    wait_until(lock, [&] { return exchange_.pending_messages.contains({source_rank, info.rank}); });
    const auto message = exchange_.pending_messages.extract({source_rank, info.rank}).mapped();
    if (message.size() != bytes.size())
      throw Error(fmt::format("message from rank {} has {} bytes; expected {}", source_rank,
                              message.size(), bytes.size()));
    std::ranges::copy(message, bytes.begin());
    exchange_.state_changed.notify_all();
  }

  void broadcast_bytes(int source_rank, std::span<std::byte> bytes) override {
    if (source_rank != info.rank) return receive_bytes(source_rank, bytes);
    for (int destination_rank = 0; destination_rank < info.rank_count; ++destination_rank) {
      if (destination_rank != source_rank) send_bytes(destination_rank, bytes);
    }
  }

 private:
  template <class Predicate>
  void wait_until(std::unique_lock<std::mutex>& lock, Predicate is_ready) {
    exchange_.state_changed.wait(lock, [&] { return exchange_.first_exception || is_ready(); });
    if (exchange_.first_exception)
      throw Error(fmt::format("rank {} aborted because another rank has failed", info.rank));
  }

  MessageExchange& exchange_;
};

}  // namespace

void run_as_ranks(int rank_count, const std::function<void(Ranks&)>& rank_function) {
  MessageExchange exchange;
  const auto run_rank = [&](int rank) {
    try {
      ThreadRanks ranks(exchange, rank, rank_count);
      rank_function(ranks);
    } catch (...) {
      const std::scoped_lock lock(exchange.mutex);
      if (!exchange.first_exception) exchange.first_exception = std::current_exception();
      exchange.state_changed.notify_all();
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int rank = 1; rank < rank_count; ++rank) threads.emplace_back(run_rank, rank);
    run_rank(0);
  }
  if (exchange.first_exception) std::rethrow_exception(exchange.first_exception);
}

}  // namespace plume
