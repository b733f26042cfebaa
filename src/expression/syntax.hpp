// The grammar of expressions.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plume/problem.hpp"

namespace plume {

struct Syntax {
  enum class Kind : std::uint8_t {
    number,
    name,
    call,       // text(children), or text[subscripts](children)
    subscript,  // text[children]
    prefix,     // text, then one child
    chain,      // alternating operands and operators of one precedence, left-associative
    symbol,
    string  // a quoted literal, in a row filter only
  };

  Kind kind = Kind::number;
  std::string text;
  double value = 0;
  std::size_t offset = 0;  // bytes into the formula
  std::vector<Syntax> children, subscripts;
};

// Throws InputError. `subject` describes the formula in messages, e.g. "the equation for I".
Syntax parse_formula(const Formula& formula, std::string_view subject);

// Like parse_formula, but also accepts 'string literals' and `column names`.
Syntax parse_row_filter(const Formula& formula, std::string_view subject);

}  // namespace plume
