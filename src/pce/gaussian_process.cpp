#include "pce/gaussian_process.hpp"

#include <Eigen/Cholesky>
#include <cmath>

#include "pce/basis.hpp"

namespace plume {
namespace {

// A function of log_parameters: the log length scales, followed by the log noise-to-signal ratio.
class MarginalLikelihood {
 public:
  MarginalLikelihood(const Surrogate& surrogate, const NormalEquations& equations)
      : surrogate_(surrogate), node_count_(equations.node_count) {
    using StridedMatrix = Eigen::Map<const Eigen::MatrixXd, Eigen::Unaligned, Eigen::OuterStride<>>;
    const auto term_count = static_cast<Eigen::Index>(surrogate.get_term_count());
    gram_ = StridedMatrix(equations.gram, term_count, term_count,
                          Eigen::OuterStride<>(equations.stride));
    std::vector<std::size_t> varying_cells;
    for (std::size_t cell = 0; cell < surrogate.get_cell_count(); ++cell) {
      const Moments& moments = equations.moments[cell];
      if (moments.deviation_norm > 1e-9 * std::abs(moments.mean) &&
          std::isfinite(equations.sums[cell * equations.stride]))
        varying_cells.push_back(cell);
    }
    // Use at most 23 evenly spaced cells, each scaled to unit variance.
    const std::size_t sample_count = std::min<std::size_t>(varying_cells.size(), 23);
    sums_.resize(term_count, static_cast<Eigen::Index>(sample_count));
    for (std::size_t i = 0; i < sample_count; ++i) {
      const std::size_t cell =
          varying_cells[(2 * i + 1) * varying_cells.size() / (2 * sample_count)];
      const Moments& moments = equations.moments[cell];
      sums_.col(static_cast<Eigen::Index>(i)) =
          Eigen::Map<const Eigen::VectorXd>(equations.sums + cell * equations.stride, term_count) *
          std::sqrt(moments.count) / moments.deviation_norm;
    }
  }

  [[nodiscard]] Eigen::VectorXd compute_ridge(const Eigen::VectorXd& log_parameters) const {
    const Eigen::Index input_count = log_parameters.size() - 1;
    Eigen::VectorXd exponents =
        Eigen::VectorXd::Constant(gram_.rows(), log_parameters(input_count));
    for (Eigen::Index entry = 0; entry < gram_.rows() * input_count; ++entry) {
      exponents(entry / input_count) += std::pow(std::exp(log_parameters(entry % input_count)) *
                                                     compute_frequency(surrogate_.orders[entry]),
                                                 2) /
                                        2;
    }
    // The minimum, 1e-12, is the rounding error of the Gram matrix.
    return exponents.cwiseMin(200).array().exp() + 1e-12;
  }

  // Returns -2 log likelihood per cell, with each cell's amplitude at its optimum.
  [[nodiscard]] double compute_loss(const Eigen::VectorXd& log_parameters) const {
    const Eigen::VectorXd diagonal = compute_ridge(log_parameters);
    Eigen::MatrixXd matrix = gram_;
    matrix.diagonal() += diagonal;
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> factor(matrix);
    if (factor.info() != Eigen::Success || sums_.cols() == 0) return HUGE_VAL;
    const Eigen::ArrayXd residual_fractions =
        1 - factor.matrixL().solve(sums_).colwise().squaredNorm().transpose().array();
    return node_count_ * residual_fractions.max(1e-13).log().mean() +
           2 * matrix.diagonal().array().log().sum() - diagonal.array().log().sum();
  }

 private:
  const Surrogate& surrogate_;
  double node_count_;
  Eigen::MatrixXd gram_, sums_;
};

}  // namespace

std::vector<double> fit_hyperparameters(const Surrogate& surrogate,
                                        const NormalEquations& equations) {
  const MarginalLikelihood likelihood(surrogate, equations);
  const auto input_count = static_cast<Eigen::Index>(surrogate.inputs.size());
  Eigen::VectorXd best_parameters = Eigen::VectorXd::Constant(input_count + 1, -1);
  best_parameters(input_count) = -16;
  double min_loss = likelihood.compute_loss(best_parameters);
  // Compass search; the step in the log ratio is 6 times the step in a log length scale.
  for (const double step : {0.6, 0.3, 0.15}) {
    for (Eigen::Index axis = input_count; axis >= 0; --axis) {
      for (const double direction : {step, -step}) {
        int move_count = 0;
        for (; move_count < 8; ++move_count) {
          Eigen::VectorXd trial_parameters = best_parameters;
          trial_parameters(axis) += direction * (axis == input_count ? 6 : 1);
          const double loss = likelihood.compute_loss(trial_parameters);
          if (!(loss < min_loss - 0.1)) break;
          best_parameters = trial_parameters;
          min_loss = loss;
        }
        if (move_count > 0) break;
      }
    }
  }
  const Eigen::VectorXd ridge = likelihood.compute_ridge(best_parameters);
  return {ridge.begin(), ridge.end()};
}

}  // namespace plume
