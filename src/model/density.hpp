// Distributions as formulas in the graph, for priors and likelihoods.
#pragma once

#include <string>
#include <vector>

#include "expression/term.hpp"
#include "model/model.hpp"

namespace plume {

struct Density {
  struct Condition {
    Term is_satisfied;
    const char* violation_message;  // for example, "must be positive"
  };

  Term log_density;  // valid where all conditions are satisfied
  Term mean, sd;     // of a normal distribution with similar Fisher information
  std::vector<Condition> value_conditions, argument_conditions;
};

// Whether the probability mass within a truncation of `family` has a closed form.
bool has_mass_formula(Family family);

// The normalising constant includes the truncation only if has_mass_formula() is true.
Density build_density(Graph& graph, const DistributionSpec& spec, Term value);

// The transform from an unconstrained real number to a parameter in the prior's support.
struct ParameterTransform {
  Term value, log_prior;  // log_prior includes the log Jacobian
  Term inverse;           // the unconstrained value that maps to `parameter`
};

ParameterTransform build_parameter_transform(Graph& graph, const DistributionSpec& prior,
                                             Term unconstrained_value, Term parameter);

}  // namespace plume
