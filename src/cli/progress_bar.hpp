#pragma once

#include <chrono>
#include <cstdint>

namespace plume::cli {

// A progress bar on stderr, shown after 500 ms if stderr is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void show_progress(std::int64_t completed_count, std::int64_t total_count);

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_time_ = Clock::now();
  Clock::time_point next_update_time_ = start_time_ + std::chrono::milliseconds(500);
  bool is_shown_ = false;
};

}  // namespace plume::cli
