// Lowers the syntax tree of one formula to graph nodes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/text.hpp"
#include "expression/syntax.hpp"
#include "model/model.hpp"

namespace plume {

struct Range {
  std::int64_t first = 0, last = 0;

  [[nodiscard]] std::int64_t get_size() const { return last - first + 1; }
};

using Bindings = std::vector<std::pair<std::string, std::int64_t>>;

class Lowering {
 public:
  /// Resolves the identifiers of a formula. Must outlive each Lowering that uses it.
  class Scope {
   public:
    Scope() = default;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    virtual ~Scope() = default;

    /// Returns the graph that receives new nodes. The caller does not own it.
    virtual Graph& get_graph() = 0;
    /// Returns the node for the identifier `t`.
    virtual NodeId get_time_node() = 0;
    /// Returns a non-owning pointer to the spatial domain, or null if there is none.
    virtual Space* get_space() = 0;
    /// Returns true if resolve_name() accepts `name`.
    [[nodiscard]] virtual bool is_declared(const std::string& name) const = 0;
    /// Returns the declared names, for suggestions in error messages.
    [[nodiscard]] virtual std::vector<std::string> list_names() const = 0;
    /// Returns the node for the element of the declared `name` at `subscripts`.
    /// @param lowering The caller, which adds the source location to errors.
    /// @throws InputError if `subscripts` or the element's definition is invalid.
    virtual NodeId resolve_name(const Syntax& name, const std::vector<std::int64_t>& subscripts,
                                const Lowering& lowering) = 0;
    /// Returns the node for `call` if it names a delayed state or a tabulated input, else nullopt.
    /// @param lowering The caller, which lowers the argument of `call`.
    /// @throws InputError if `subscripts` or the argument is invalid.
    virtual std::optional<NodeId> resolve_call(const Syntax& call,
                                               const std::vector<std::int64_t>& subscripts,
                                               Lowering& lowering) = 0;
    /// Returns the inclusive range of the index `name`, or nullopt if it is not in [indices].
    /// @throws InputError if a bound is not a constant integer.
    virtual std::optional<Range> find_index_range(const std::string& name) = 0;
    /// Counts one visited syntax node. Returns false if the problem size limit is exceeded.
    virtual bool consume_budget() = 0;
  };

  // `subject` describes the formula in error messages, e.g. "the equation for I".
  Lowering(Scope& scope, const Formula& formula, std::string subject, Bindings bindings = {});

  NodeId lower_expression(const Syntax& syntax);
  double evaluate_constant(const Syntax& syntax);  // must be independent of time, states and inputs
  std::int64_t evaluate_integer(const Syntax& syntax);

  // Returns the random input that `syntax` describes, or nullopt if it is not a distribution.
  std::optional<Input> lower_distribution(const Syntax& syntax);

  DistributionSpec lower_likelihood(const Syntax& syntax);

  [[nodiscard]] SourceLocation get_location(const Syntax& syntax) const {
    return compute_source_location(formula_, syntax.offset);
  }

  // Throws InputError at `syntax`, with the text "{message} in {subject}{hint}".
  [[noreturn]] void throw_error(const Syntax& syntax, std::string_view message,
                                std::string_view hint = "") const;

 private:
  NodeId lower_name(const Syntax& syntax);
  NodeId lower_call(const Syntax& syntax);
  NodeId lower_sum(const Syntax& syntax);
  std::optional<NodeId> lower_spatial_call(const std::string& identifier, const Syntax& syntax);
  NodeId lower_chain(const Syntax& syntax);
  NodeId lower_binary_operator(const std::string& symbol, NodeId a, NodeId b);
  std::optional<Input> lower_unchecked_distribution(const Syntax& syntax,
                                                    bool is_likelihood = false);
  void check_argument_count(const Syntax& call, std::size_t expected_count,
                            std::string_view signature) const;

  Scope& scope_;
  Graph& graph_;
  const Formula& formula_;
  std::string subject_;
  Bindings bindings_;
  std::optional<NodeId> wavenumber_;  // set while lowering the argument of random_field
};

}  // namespace plume
