// Metropolis-Hastings with a new realisation for each proposal. Proposals use a mixture of Student
// distributions fitted to the population. An independence proposal is a draw from the mixture; a
// random-walk proposal uses the scale matrix of a component selected by its responsibility for the
// current position.
#pragma once

#include "samplers/chains.hpp"

namespace plume::kernel {

template <class Target>
class MetropolisTransition {
 public:
  using Value = typename Target::Value;
  using Point = typename Target::Point;

  PLUME_INLINE MetropolisTransition(const SampleArguments& launch, const Target& target)
      : launch_(launch), target_(target) {}

  PLUME_INLINE void resume_chain(const Point& /*point*/) {}

  PLUME_INLINE void advance_chain(Point& point, const TemperatureLevel& level, ChainRng<Value>& rng,
                                  MoveCounts<Value>& counts) const {
    const bool is_independent =
        static_cast<int>(rng.get_iteration() % 4) < level.independence_count;
    Value responsibilities[max_components];
    const Value current_log_mixture = compute_log_mixture(level, point.position, responsibilities);
    Point proposal;
    const Value component_index =
        draw_proposal(level, is_independent, point, responsibilities, rng, proposal);
    const Value current_responsibility =
        get_responsibility(level, component_index, responsibilities);
    const Value proposal_log_mixture =
        compute_log_mixture(level, proposal.position, responsibilities);
    const Value log_hastings_ratio =
        is_independent ? current_log_mixture - proposal_log_mixture
                       : log(get_responsibility(level, component_index, responsibilities) /
                             current_responsibility);

    proposal.set_keys(rng.draw_key());
    if (level.replaces_one_key && !is_independent) {
      const int replaced_key_index = rng.draw_shared_index(key_count);
      for (int i = 1; i < key_count; ++i)
        proposal.keys[(replaced_key_index + i) % key_count] =
            point.keys[(replaced_key_index + i) % key_count];
    }
    typename Target::PointGeometry unused_geometry;
    counts.failure_count = target_.evaluate_density(
        proposal, launch_.solve_count > 1 ? rng.draw_shared_index(launch_.solve_count) : 0,
        unused_geometry);
    const Value accept_mask =
        rng.draw_acceptance(proposal.get_log_density(level.inverse_temperature) -
                            point.get_log_density(level.inverse_temperature) + log_hastings_ratio);
    point.assign_if(accept_mask, proposal);
    (is_independent ? counts.independence_accept_count : counts.local_accept_count) = accept_mask;
  }

 private:
  static constexpr int unknown_count = Target::unknown_count;
  static constexpr ComponentLayout layout = compute_component_layout(unknown_count);

  [[nodiscard]] PLUME_INLINE const double* get_component(const TemperatureLevel& level,
                                                         int k) const {
    return launch_.mixtures + static_cast<Int64>(level.first_component + k) * layout.size;
  }

  // Calls consume_element(i, element) for each element of the product of `triangle` and `vector`.
  template <class Consumer>
  static PLUME_INLINE void multiply_triangular_matrix(const double* triangle, const Value* vector,
                                                      Consumer consume_element) {
    for (int i = 0; i < unknown_count; ++i) {
      Value sum(0);
      for (int j = 0; j <= i; ++j) sum = fma(Value(*triangle++), vector[j], sum);
      consume_element(i, sum);
    }
  }

  // Returns the log density up to a constant, and sets each component's responsibility.
  PLUME_NOINLINE Value compute_log_mixture(const TemperatureLevel& level, const Value* position,
                                           Value* responsibilities) const {
    Value max_log_density(-1e300);
    for (int k = 0; k < level.component_count; ++k) {
      const double* parameters = get_component(level, k);
      Value offset[unknown_count];
      for (int i = 0; i < unknown_count; ++i)
        offset[i] = position[i] - Value(parameters[layout.mean + i]);
      Value square_sum(1.0 * degrees_of_freedom);
      multiply_triangular_matrix(parameters + layout.inverse, offset,
                                 [&](int /*i*/, Value z)
                                     PLUME_INLINE_LAMBDA { square_sum = fma(z, z, square_sum); });
      responsibilities[k] = fma(log(square_sum), Value(-0.5 * (degrees_of_freedom + unknown_count)),
                                Value(parameters[layout.log_coefficient]));
      max_log_density = maximum(max_log_density, responsibilities[k]);
    }
    Value total(0);
    for (int k = 0; k < level.component_count; ++k)
      total = total + (responsibilities[k] = exp(responsibilities[k] - max_log_density));
    const Value inverse_total = Value(1) / total;
    for (int k = 0; k < level.component_count; ++k)
      responsibilities[k] = responsibilities[k] * inverse_total;
    return max_log_density + log(total);
  }

  static PLUME_INLINE Value get_responsibility(const TemperatureLevel& level, Value component_index,
                                               const Value* responsibilities) {
    Value responsibility = responsibilities[0];
    for (int k = 1; k < level.component_count; ++k)
      responsibility =
          select_equal(component_index, Value(1.0 * k), responsibilities[k], responsibility);
    return responsibility;
  }

  // Sets proposal.position, and returns the index of the selected component.
  PLUME_INLINE Value draw_proposal(const TemperatureLevel& level, bool is_independent,
                                   const Point& point, const Value* responsibilities,
                                   ChainRng<Value>& rng, Point& proposal) const {
    const Value uniform_draw = rng.draw_uniform();
    Value component_index(0);
    Value cumulative_weight(0);
    for (int k = 0; k + 1 < level.component_count; ++k) {
      cumulative_weight = is_independent ? Value(get_component(level, k)[layout.cumulative_weight])
                                         : cumulative_weight + responsibilities[k];
      component_index = component_index + less(cumulative_weight, uniform_draw);
    }
    // -2 log of a product of uniform draws is chi-square distributed. The length of a random-walk
    // step is randomised too.
    Value product = rng.draw_uniform();
    for (int i = 2; i < degrees_of_freedom && is_independent; i += 2)
      product = product * rng.draw_uniform();
    const Value length = is_independent ? sqrt(Value(-0.5 * degrees_of_freedom) / log(product))
                                        : Value(level.step) * (product + Value(0.5));
    Value normals[unknown_count];
    rng.draw_normals(normals, unknown_count);
    for (int i = 0; i < unknown_count; ++i) proposal.position[i] = point.position[i];
    for (int k = 0; k < level.component_count; ++k) {
      const Value is_selected = equal(component_index, Value(1.0 * k));
      if (is_all_zero(is_selected)) continue;
      const double* parameters = get_component(level, k);
      multiply_triangular_matrix(
          parameters + layout.factor, normals, [&](int i, Value step) PLUME_INLINE_LAMBDA {
            const Value origin =
                is_independent ? Value(parameters[layout.mean + i]) : point.position[i];
            proposal.position[i] =
                select(is_selected, fma(length, step, origin), proposal.position[i]);
          });
    }
    return component_index;
  }

  const SampleArguments& launch_;
  const Target& target_;
};

}  // namespace plume::kernel
