#include "solver/per_state_settings.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

std::vector<double> expand_per_state(const Model& model, std::string_view setting,
                                     const std::map<std::string, double>& values_by_name,
                                     double default_value) {
  std::vector<double> values(model.get_state_count(), default_value);
  std::vector<std::string> array_names;
  for (const ArrayInfo& array : model.output.variables.arrays) {
    if (array.offset < values.size()) array_names.push_back(array.name);
  }
  // An array's name sorts before its elements' names, so element values override the array's.
  for (const auto& [name, value] : values_by_name) {
    const auto array = std::ranges::find(array_names, name);
    const auto element =
        std::find(model.output.variables.elements.begin(),
                  model.output.variables.elements.begin() + model.get_state_count(), name);
    if (array != array_names.end()) {
      const ArrayInfo& state_array = model.output.variables.arrays[array - array_names.begin()];
      std::fill_n(&values[state_array.offset], state_array.size, value);
    } else if (element - model.output.variables.elements.begin() < model.get_state_count()) {
      values[element - model.output.variables.elements.begin()] = value;
    } else {
      throw InputError(fmt::format("{} is specified for {}, which is not a state{}", setting,
                                   quote_text(name), format_suggestion_or_list(name, array_names)));
    }
  }
  return values;
}

}  // namespace

PerStateSettings::PerStateSettings(const Model& model, const Settings& settings)
    : alpha(
          expand_per_state(model, "alpha", settings.alpha_by_state, settings.alpha.value_or(NAN))),
      length_scale(expand_per_state(model, "length_scale", settings.length_scale_by_state, NAN)) {}

}  // namespace plume
