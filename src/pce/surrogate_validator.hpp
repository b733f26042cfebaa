// Validation solves, independent of the fit: two replicates at each of a set of randomly shifted
// Sobol points. The difference between the replicates estimates the solver's sd; the surrogate's
// error is its residual in excess of that sd.
#pragma once

#include "pce/node_solver.hpp"
#include "plume/surrogate.hpp"

namespace plume {

class SurrogateValidator {
 public:
  SurrogateValidator(NodeSolver& solver, const GermSet& germs, std::uint64_t seed);

  [[nodiscard]] std::int64_t get_solve_count() const { return 2 * design_.get_node_count(); }
  [[nodiscard]] const std::vector<Statistics>& get_summary() const { return summary_; }
  [[nodiscard]] const std::vector<double>& get_solver_sd() const { return solver_sd_; }

  // Returns each cell's RMS error, or NaN if a solve failed or a coefficient is NaN.
  [[nodiscard]] std::vector<double> measure_errors(const Surrogate& surrogate) const;

 private:
  [[nodiscard]] RowView view_rows(const DeviceArray<double>& array, std::int64_t row_length) const {
    return {array.get_device_data(), cell_count_, row_length, row_length};
  }
  // Returns the weighted sum of each pair of replicates, as [cell][point].
  [[nodiscard]] DeviceArray<double> combine_pairs(double first_weight, double second_weight) const;
  [[nodiscard]] std::vector<Moments> measure_moments(const DeviceArray<double>& point_values) const;

  Device& device_;
  std::int64_t cell_count_;
  Design design_;
  DeviceArray<double> values_;  // [cell][replicate][point]
  std::vector<Statistics> summary_;
  std::vector<double> solver_sd_;
};

// Subtracts the surrogate's predictions from `values`, which is [cell][node] in device memory.
void subtract_surrogate(Device& device, const Surrogate& surrogate, const Design& design,
                        const DeviceArray<double>& values);

}  // namespace plume
