// The reduced-rank Gaussian process of Solin and Sarkka, with a squared-exponential kernel: a ridge
// regression whose penalty per term is the noise variance divided by the spectral density.
#pragma once

#include <span>
#include <vector>

#include "device/row_statistics.hpp"
#include "plume/surrogate.hpp"

namespace plume {

// Sums over the nodes, divided by node_count.
struct NormalEquations {
  const double* gram;  // [term][term]
  const double* sums;  // [cell][term], of the centred values
  std::int64_t stride;
  std::span<const Moments> moments;  // [cell]
  double node_count;
};

// Maximises the marginal likelihood over one length scale per input and the noise-to-signal ratio,
// which all cells share. The amplitude is fitted per cell. Returns each term's ridge penalty.
std::vector<double> fit_hyperparameters(const Surrogate& surrogate,
                                        const NormalEquations& equations);

}  // namespace plume
