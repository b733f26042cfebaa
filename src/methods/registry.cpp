#include "methods/registry.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "methods/fields/field_method.hpp"
#include "methods/runge_kutta/runge_kutta_method.hpp"
#include "methods/stationary/stationary_method.hpp"
#include "methods/stiff/stiff_method.hpp"
#include "methods/wiener/wiener_method.hpp"

namespace plume {
namespace {

struct Incompatibility {
  SourceLocation location;
  std::string message;
};

std::optional<Incompatibility> find_incompatibility(const MethodTraits& traits,
                                                    const Model& model) {
  if (model.pde && !traits.supports_fields)
    return Incompatibility{
        model.pde->location,
        fmt::format("a problem with [space] does not support the {} method", traits.name)};
  if (model.start == model.end) return std::nullopt;  // no step is taken
  if (!model.delays.terms.empty() && !traits.supports_delays)
    return Incompatibility{model.delays.terms.front().location,
                           fmt::format("the {} method does not support delays", traits.name)};
  if (model.get_state_count() > traits.max_state_count)
    return Incompatibility{
        {},
        fmt::format("the {} method does not support more than {} states; the problem has {}",
                    traits.name, traits.max_state_count, model.get_state_count())};
  if (!model.events.stop_index.empty() && !traits.supports_stop_conditions)
    return Incompatibility{
        {},
        fmt::format("the {} method does not support stop conditions; use method = \"auto\"",
                    traits.name)};
  return std::nullopt;
}

}  // namespace

const SolverMethod& get_solver_method(Method method, const Model& model) {
  switch (method) {
    case Method::squared_exponential:
    case Method::uniform:
      return get_stationary_method();
    case Method::stiff:
      return get_stiff_method();
    case Method::runge_kutta:
      return get_runge_kutta_method();
    case Method::automatic:
    case Method::integrated_wiener:
      break;
  }
  return model.pde ? get_field_method() : get_wiener_method();
}

bool supports_model(Method method, const Model& model) {
  return !find_incompatibility(get_traits(method), model);
}

void validate_model(Method method, const Model& model) {
  if (const auto incompatibility = find_incompatibility(get_traits(method), model))
    throw_input_error(incompatibility->location, incompatibility->message);
}

}  // namespace plume
