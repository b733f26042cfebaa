#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

namespace plume::cli {

ProgressBar::~ProgressBar() {
  if (is_shown_) std::fputs("\r\x1B[K", stderr);
}

void ProgressBar::show_progress(std::int64_t completed_count, std::int64_t total_count) {
  const Clock::time_point now = Clock::now();
  if (now < next_update_time_ || isatty(STDERR_FILENO) == 0) return;
  next_update_time_ = now + std::chrono::milliseconds(100);
  is_shown_ = true;
  const double fraction = static_cast<double>(completed_count) / static_cast<double>(total_count);
  const double remaining_seconds =
      std::chrono::duration<double>(now - start_time_).count() * (1 - fraction) / fraction;
  fmt::print(stderr, "\r[{:<30}] {:3.0f}%  {} of {}  {:.0f} s left\x1B[K",
             std::string(static_cast<std::size_t>(30 * fraction), '#'), 100 * fraction,
             completed_count, total_count, remaining_seconds);
}

}  // namespace plume::cli
