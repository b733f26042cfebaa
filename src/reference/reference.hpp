// The reference solution that --score compares an ensemble with.
#pragma once

#include <string>
#include <vector>

#include "model/model.hpp"

namespace plume {

struct Reference {
  std::vector<double> values;  // [time][variable]; NaN where there is no reference
  std::string description;
  double accuracy = 0;  // relative to each variable's peak
};

// Uses the problem's reference table or closed forms, or otherwise an independent solve. Random
// inputs are set to their medians. Throws InputError if the table does not match the problem, or if
// a problem with fields has no closed forms.
Reference find_reference(const Problem& problem, const Model& model);

}  // namespace plume
