// Graph nodes with arithmetic operators, for expressions that Plume builds internally.
#pragma once

#include "expression/graph.hpp"

namespace plume {

struct Term {
  Graph* graph;
  NodeId id;

  [[nodiscard]] Term make_constant(double value) const {
    return {graph, graph->make_constant(value)};
  }
  [[nodiscard]] Term apply_op(Op op, Term b, NodeId c = 0) const {
    return {graph, graph->apply_op(op, id, b.id, c)};
  }
  [[nodiscard]] Term apply_op(Op op) const { return {graph, graph->apply_op(op, id)}; }
  [[nodiscard]] bool is_equal_to(double value) const {
    return is_constant() && (*graph)[id].value == value;
  }
  [[nodiscard]] bool is_constant() const { return (*graph)[id].dependencies == 0; }
};

#define PLUME_TERM_OPERATOR(symbol, op)                                                            \
  inline Term operator symbol(Term a, Term b) { return a.apply_op(Op::op, b); }                    \
  inline Term operator symbol(Term a, double b) { return a.apply_op(Op::op, a.make_constant(b)); } \
  inline Term operator symbol(double a, Term b) { return b.make_constant(a).apply_op(Op::op, b); }
PLUME_TERM_OPERATOR(+, add)
PLUME_TERM_OPERATOR(-, subtract)
PLUME_TERM_OPERATOR(*, multiply)
PLUME_TERM_OPERATOR(/, divide)
PLUME_TERM_OPERATOR(<, less)
PLUME_TERM_OPERATOR(<=, less_equal)
#undef PLUME_TERM_OPERATOR

// Both simplify identities: a + 0, a * 1 and a * 0 create no node.
inline Term add_simplified(Term a, Term b) {
  if (a.is_equal_to(0) || b.is_equal_to(0)) return a.is_equal_to(0) ? b : a;
  return a + b;
}
inline Term multiply_simplified(Term a, Term b) {
  if (a.is_equal_to(0) || b.is_equal_to(1)) return a;
  return b.is_equal_to(0) || a.is_equal_to(1) ? b : a * b;
}

inline Term operator-(Term a) { return a.apply_op(Op::negate); }
inline Term log(Term a) { return a.apply_op(Op::log); }
inline Term exp(Term a) { return a.apply_op(Op::exp); }
inline Term sqrt(Term a) { return a.apply_op(Op::sqrt); }
inline Term lgamma(Term a) { return a.apply_op(Op::lgamma); }
inline Term choose(Term condition, Term if_true, Term if_false) {
  return condition.apply_op(Op::select, if_true, if_false.id);
}
inline Term choose(Term condition, Term if_true, double if_false) {
  return choose(condition, if_true, if_true.make_constant(if_false));
}

}  // namespace plume
