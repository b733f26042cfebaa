// The solution history on the host, from which delayed states are interpolated. Unlike a kernel's
// DelayHistory, it needs no precomputed mesh.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "analysis/lanes_number.hpp"
#include "model/model.hpp"

namespace plume {

class HostDelayHistory {
 public:
  // `term_count` is the number of coefficients of each polynomial. Throws InputError if a lag is
  // negative in every lane.
  HostDelayHistory(const Model& model, std::span<const Lanes> inputs, int term_count);

  // Appends the polynomial of the step that ends at `time`: get_coefficient(state, i) multiplies
  // ((t - time) / step)^i. It replaces a last entry with the same `time`, and is extrapolated to
  // later times until the next call.
  template <class CoefficientGetter>
  void append_step(double time, double step, CoefficientGetter get_coefficient) {
    if (model_.delays.terms.empty()) return;
    std::vector<Lanes>& coefficients = add_entry(time, step);
    for (const Delay& delay : model_.delays.terms) {
      for (int i = 0; i < term_count_ && delay.layer == 0; ++i)
        coefficients.push_back(get_coefficient(delay.state, i));
    }
  }

  // Writes the delayed states at `time` into `values`. Times before the start are clamped to it.
  void interpolate_history(double time, std::span<Lanes> values) const;

  // The lag of model.delays.terms[delay_index]; NaN in lanes where it is negative.
  [[nodiscard]] const Lanes& get_lag(std::size_t delay_index) const { return lags_[delay_index]; }
  [[nodiscard]] double get_max_lag() const { return max_lag_; }

 private:
  struct Entry {
    double time, step;
    std::vector<Lanes> coefficients;  // [delayed state][power]
  };

  std::vector<Lanes>& add_entry(double time, double step);

  const Model& model_;
  int term_count_;
  std::vector<Lanes> lags_;
  std::vector<std::size_t> row_offsets_;  // offset of each state in Entry::coefficients
  double max_lag_ = 0;
  std::deque<Entry> entries_;
};

}  // namespace plume
