#pragma once

#include <chrono>

namespace plume {

// Adds the time between its construction and its destruction to `total_seconds`.
class Stopwatch {
 public:
  explicit Stopwatch(double& total_seconds) : total_seconds_(total_seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { total_seconds_ += std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  double& total_seconds_;
  Clock::time_point start_ = Clock::now();
};

template <class Function>
auto time_call(double& total_seconds, const Function& function) {
  const Stopwatch stopwatch(total_seconds);
  return function();
}

}  // namespace plume
