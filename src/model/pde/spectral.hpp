// Fourier symbols of spatial operations, and the spectra of random fields.
#pragma once

#include "expression/term.hpp"
#include "model/pde/space.hpp"
#include "plume/problem.hpp"

namespace plume {

// A complex number.
struct ComplexTerm {
  Term re, im;

  ComplexTerm operator+(const ComplexTerm& b) const {
    return {add_simplified(re, b.re), add_simplified(im, b.im)};
  }
  ComplexTerm operator*(const ComplexTerm& b) const {
    return {
        add_simplified(multiply_simplified(re, b.re),
                       multiply_simplified(multiply_simplified(re.make_constant(-1), im), b.im)),
        add_simplified(multiply_simplified(re, b.im), multiply_simplified(im, b.re))};
  }
};

ComplexTerm make_periodic_symbol(Graph& graph, int operation);
// The symbol of the second derivative on a Dirichlet interval, under a white-noise prior on that
// derivative.
ComplexTerm make_interval_symbol(Graph& graph, const Space& space);

// The sd of a mode's real or imaginary part, in a field of unit variance. Throws InputError.
Term compute_random_amplitude(Graph& graph, const Space& space, NodeId spectrum,
                              const SourceLocation& location);

// Whether the growth rate `rate` is bounded above as the wavenumber increases.
Term is_well_posed(Graph& graph, const Space& space, Term rate);

}  // namespace plume
