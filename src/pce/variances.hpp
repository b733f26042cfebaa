// The mean and variance decomposition of a surrogate.
#pragma once

#include <span>
#include <vector>

#include "pce/germ.hpp"

namespace plume {

struct VarianceDecomposition {
  std::vector<double> mean, sd;                  // [cell]
  std::vector<double> first_order, total_order;  // [cell][input]: Sobol indices
};

VarianceDecomposition compute_variances(const Surrogate& surrogate, std::span<const Germ> germs);

}  // namespace plume
