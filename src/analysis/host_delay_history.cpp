#include "analysis/host_delay_history.hpp"

#include <algorithm>

#include "model/diagnosis.hpp"

namespace plume {

HostDelayHistory::HostDelayHistory(const Model& model, std::span<const Lanes> inputs,
                                   int term_count)
    : model_(model), term_count_(term_count), row_offsets_(model.get_state_count()) {
  std::size_t delayed_state_count = 0;
  for (const Delay& delay : model.delays.terms) {
    Interpreter interpreter(model.graph, {&delay.lag, 1});
    interpreter.evaluate_roots(model.start, {}, inputs);
    if (std::ranges::max(interpreter[0]) < 0)
      throw_negative_lag_error(model, delay, interpreter[0][0], /*realisation=*/-1);
    lags_.push_back(
        map_lanes([&](int i) { return interpreter[0][i] < 0 ? NAN : interpreter[0][i]; }));
    for (const double lag : lags_.back()) max_lag_ = std::fmax(max_lag_, lag);
    if (delay.layer == 0) row_offsets_[delay.state] = term_count * delayed_state_count++;
  }
}

std::vector<Lanes>& HostDelayHistory::add_entry(double time, double step) {
  if (!entries_.empty() && entries_.back().time == time) entries_.pop_back();
  while (entries_.size() > 2 && entries_[2].time < time - max_lag_) entries_.pop_front();
  return entries_.emplace_back(Entry{time, step, {}}).coefficients;
}

void HostDelayHistory::interpolate_history(double time, std::span<Lanes> values) const {
  const Entry* entry = nullptr;
  double cached_time = NAN;
  for (std::size_t delay_index = 0; delay_index < lags_.size(); ++delay_index) {
    const Delay& delay = model_.delays.terms[delay_index];
    for (int lane = 0; lane < interpreter_lane_count; ++lane) {
      const double delayed_time = std::max(time - lags_[delay_index][lane], model_.start);
      if (delayed_time != cached_time)
        entry = &*std::ranges::lower_bound(entries_.begin(), entries_.end() - 1,
                                           cached_time = delayed_time, {}, &Entry::time);
      const double offset = (delayed_time - entry->time) / entry->step;
      double value = 0;
      for (int i = term_count_ - 1; i >= 0; --i)
        value = value * offset + entry->coefficients[row_offsets_[delay.state] + i][lane];
      values[model_.get_delayed_state_index(delay)][lane] = value;
    }
  }
}

}  // namespace plume
