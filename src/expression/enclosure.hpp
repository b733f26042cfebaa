// Encloses expressions over a step, and bounds the variation that sampling the step can miss.
//
// An operation is unresolved when its argument changes by more than the operation's scale: a switch
// changes, an exponent changes by more than 3, or a denominator falls below half of its smaller
// endpoint magnitude, for example. The width of its range then counts as unresolved variation,
// which propagates to the roots.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "expression/curve.hpp"
#include "expression/interval.hpp"

namespace plume {

/// The Bernstein coefficients of a cubic over the step. Their hull contains the cubic.
using ControlPoints = std::array<Term, 4>;

/// Fits a cubic to `samples` at 0, 1/3, 2/3 and 1 of the step.
ControlPoints fit_control_points(const std::array<Term, 4>& samples);
ControlPoints make_linear_control_points(Term start_value, Term end_value);

struct EnclosureOptions {
  /// Returns the path of a time or state leaf, or nullopt if the leaf is constant over the step.
  std::function<std::optional<ControlPoints>(const Node& leaf)> get_leaf_path;
  std::span<const Curve> curves;
  std::span<const NodeId> resolved_switches;  ///< Switches that the mesh already resolves.
  bool needs_ranges = false;                  ///< Whether to fill Enclosure::ranges.
  /// A state's first and last control points are its bounds, and states vary independently. This
  /// is cheaper and less tight, and does not support quotients.
  bool is_box = false;
  bool is_over_time = true;  ///< Switches on time alone are breakpoints, and count as resolved.
};

struct Enclosure {
  std::vector<Interval> ranges;  ///< One for each root.
  /// The unresolved variation of each root; empty if all are identically 0.
  std::vector<NodeId> unresolved;
  /// The maximum change in an argument of exp, tanh or similar, divided by that function's scale.
  NodeId sharpness = 0;
  /// Whether an operation that can be unresolved depends on states or inputs.
  bool has_member_features = false;
  /// Whether such an operation is a switch (except an isolated kink), a table lookup, or a quotient
  /// or power that contains (x - centre)^2. `sharpness` does not measure these.
  bool has_hidden_member_features = false;
};

Enclosure compute_enclosure(Graph& graph, std::span<const NodeId> roots,
                            const EnclosureOptions& options);

}  // namespace plume
