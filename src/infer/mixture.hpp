// A mixture fitted to weighted points, used as a proposal distribution and to identify modes.
#pragma once

#include <Eigen/Core>
#include <vector>

namespace plume {

using Points = Eigen::MatrixXd;  // one row per point

class Mixture {
 public:
  struct Component {
    double weight;
    Eigen::VectorXd mean;
    Eigen::MatrixXd factor, inverse_factor;  // Cholesky factor of the covariance, and its inverse

    // Returns the normal log density, up to a constant and excluding `weight`.
    [[nodiscard]] Eigen::ArrayXd compute_log_density(const Points& points) const;
  };

  Mixture() = default;
  // Splits normal components recursively while the BIC improves, up to kernel::max_components. The
  // last component is a wide defensive component that covers the regions outside the others.
  Mixture(const Points& points, const Eigen::ArrayXd& weights);

  static Mixture fit_single_normal(const Points& points);

  // Returns each point's minimum Mahalanobis distance to a non-defensive component.
  [[nodiscard]] Eigen::ArrayXd measure_distances(const Points& points) const;

  [[nodiscard]] int size() const { return static_cast<int>(components_.size()); }

  // Appends the components to `buffer` in the layout of kernel::ComponentLayout.
  void append_parameters(std::vector<double>& buffer) const;

  // Returns the index of the component with the highest weighted density at each point. The
  // defensive component is a candidate only if includes_defensive is set.
  [[nodiscard]] std::vector<int> assign_components(const Points& points,
                                                   bool includes_defensive) const;

  // Returns, for each non-defensive component, the lowest component index in its mode. Two
  // components share a mode if the log density between their means stays within 3 of the lower
  // endpoint.
  [[nodiscard]] std::vector<int> assign_modes() const;

 private:
  // Returns the weighted log densities as [point][component].
  [[nodiscard]] Eigen::ArrayXXd compute_log_densities(const Points& points,
                                                      int component_count) const;

  std::vector<Component> components_;
};

}  // namespace plume
