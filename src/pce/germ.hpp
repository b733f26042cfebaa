// An uncertain input, standardised, with its orthonormal polynomials and Gauss rules.
#pragma once

#include <span>
#include <vector>

#include "model/model.hpp"
#include "plume/surrogate.hpp"

namespace plume {

struct GaussRule {
  std::vector<double> nodes, weights;
};

class Germ {
 public:
  static constexpr int max_point_count = 64;

  // A logarithmic family is expanded in its logarithm: polynomials in a lognormal variable do not
  // converge.
  Germ(std::string name, const Distribution& distribution);

  [[nodiscard]] const SurrogateInput& get_input() const { return input_; }
  [[nodiscard]] double compute_standard_quantile(double probability) const;  // returns z
  [[nodiscard]] double to_input_value(double z) const;
  [[nodiscard]] GaussRule build_gauss_rule(int point_count) const;

 private:
  void compute_closed_form_recurrence();
  void compute_stieltjes_recurrence();

  Distribution distribution_;
  SurrogateInput input_;
};

// The germs of a model's random inputs, and the values of its constant inputs.
struct GermSet {
  // Throws InputError if no input is random, if one input depends on another, or if the input count
  // exceeds limits::max_pce_inputs.
  explicit GermSet(const Model& model);

  // Returns the value of the model input input_index at `z`, which has one element per germ.
  [[nodiscard]] double compute_input_value(std::size_t input_index,
                                           std::span<const double> z) const {
    const int germ_index = germ_indices[input_index];
    return germ_index < 0 ? fixed_values[input_index]
                          : random_germs[germ_index].to_input_value(z[germ_index]);
  }

  std::vector<Germ> random_germs;
  std::vector<int> germ_indices;  // [input]: index into `random_germs`; -1 for a point mass
  std::vector<double> fixed_values;
};

}  // namespace plume
