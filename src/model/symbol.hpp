// A name in one table of the problem, with the entries that define its elements.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/lowering.hpp"

namespace plume {

enum class Role : std::uint8_t {
  parameter,
  initial,
  definition,
  equation,
  output,
  reference,
  history,
  dose
};

// Returns true if entries with `role` refer to states that are declared in [equations]. A
// reference may also refer to an output.
constexpr bool is_state_attribute(Role role) {
  return role == Role::initial || role >= Role::reference;
}

// One entry. Its key has a subscript for each axis: an index name or a constant integer.
struct Clause {
  const Entry* entry;
  Syntax key, formula;
  std::vector<Range> box;              // the elements that it covers
  std::vector<std::string> variables;  // for each axis, the index name, or empty
};

class Symbol {
 public:
  Symbol(Role symbol_role, std::string symbol_name)
      : role(symbol_role), name(std::move(symbol_name)) {}

  // Sets `axes` to the bounding box of the clauses, or to the shape of `shape_source` if not null.
  // Assigns each element the smallest clause that covers it. Throws InputError.
  void compute_layout(const Symbol* shape_source);

  [[nodiscard]] std::size_t size() const { return element_clauses_.size(); }
  // Null only in a reference, a history or a dose, which need not cover every element.
  [[nodiscard]] const Clause* get_clause(std::size_t element) const {
    return element_clauses_[element];
  }
  [[nodiscard]] std::vector<std::int64_t> get_subscripts(std::size_t element) const;
  [[nodiscard]] std::string get_element_name(std::size_t element) const;
  [[nodiscard]] std::string describe_element(std::size_t element) const;
  [[nodiscard]] Bindings get_bindings(std::size_t element) const;

  // Returns the flat index for `subscripts`, wrapped on periodic axes. Throws through `lowering`.
  [[nodiscard]] std::size_t locate_element(const Syntax& syntax,
                                           const std::vector<std::int64_t>& subscripts,
                                           const Lowering& lowering) const;

  Role role;
  std::string name;
  std::vector<Clause> clauses;
  std::vector<Axis> axes;
  std::vector<bool> is_periodic;

 private:
  void compute_bounding_box();
  void assign_clause(const Clause& clause);

  std::vector<const Clause*> element_clauses_;
};

// Returns a description for error messages, e.g. "the equation for I".
std::string describe_symbol(Role role, std::string_view name);

// Parses `key` as a name with optional subscripts. Throws InputError.
Syntax parse_key(const std::string& key, const SourceLocation& location);

}  // namespace plume
