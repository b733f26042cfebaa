#include "model/symbol.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

double compute_volume(const std::vector<Range>& box) {
  double product = 1;
  for (const Range& range : box)
    product *= static_cast<double>(std::max<std::int64_t>(range.get_size(), 0));
  return product;
}

Range get_axis_range(const Axis& axis) {
  return {axis.first_index, axis.first_index + axis.size - 1};
}

}  // namespace

std::string describe_symbol(Role role, std::string_view name) {
  static constexpr const char* descriptions[] = {
      "the parameter", "the initial value of", "the definition of", "the equation for",
      "the output",    "the reference for",    "the history of",    "the dose of"};
  return fmt::format("{} {}", descriptions[static_cast<int>(role)], name);
}

Syntax parse_key(const std::string& key, const SourceLocation& location) {
  Syntax syntax;
  try {
    syntax = parse_formula({key, location}, "");
  } catch (const InputError&) {
    syntax.kind = Syntax::Kind::number;  // rejected below, with a message specific to names
  }
  if ((syntax.kind != Syntax::Kind::name && syntax.kind != Syntax::Kind::subscript) ||
      std::ssize(syntax.text) > limits::max_name_bytes) {
    throw_input_error(
        location, fmt::format("{} is not a name: a name has up to {} letters, digits and "
                              "underscores, starts with no digit, and may end in subscripts, as "
                              "x[i] does",
                              quote_text(key), limits::max_name_bytes));
  }
  for (const char* reserved_name : {"t", "pi", "time", "realisation", "chain", "draw"}) {
    if (syntax.text == reserved_name) {
      throw_input_error(location, fmt::format("the name {} is reserved; choose another",
                                              quote_text(reserved_name)));
    }
  }
  return syntax;
}

void Symbol::compute_bounding_box() {
  axes.resize(clauses.front().box.size());
  for (const Clause& clause : clauses) {
    if (clause.box.size() != axes.size() || compute_volume(clause.box) == 0) continue;
    for (std::size_t a = 0; a < axes.size(); ++a) {
      const Range previous_range = axes[a].size == 0 ? clause.box[a] : get_axis_range(axes[a]);
      const Range merged_range{std::min(previous_range.first, clause.box[a].first),
                               std::max(previous_range.last, clause.box[a].last)};
      if (merged_range.get_size() > axes[a].size)
        axes[a] = {"", merged_range.first, merged_range.get_size()};
      if (axes[a].name.empty() && clause.box[a].get_size() == merged_range.get_size())
        axes[a].name = clause.variables[a];
    }
  }
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const auto has_same_name = [&](const Axis& other_axis) {
      return other_axis.name == axes[a].name;
    };
    if (axes[a].name.empty() || std::ranges::count_if(axes, has_same_name) > 1) {
      axes[a].name = fmt::format("{}_index{}", name, a == 0 ? "" : std::to_string(a + 1));
    }
  }
}

void Symbol::compute_layout(const Symbol* shape_source) {
  if (shape_source != nullptr) {
    axes = shape_source->axes;
    is_periodic = shape_source->is_periodic;
  } else {
    compute_bounding_box();
  }
  std::vector<Range> full_box;
  for (const Axis& axis : axes) full_box.push_back(get_axis_range(axis));
  const SourceLocation& location = clauses.front().entry->location;
  double covered_count = 0;
  for (Clause& clause : clauses) {
    if (clause.box.empty() && shape_source != nullptr) {  // no subscripts: covers every element
      clause.box = full_box;
      clause.variables.resize(axes.size());
    }
    covered_count += compute_volume(clause.box);
  }
  if (compute_volume(full_box) == 0)
    throw_input_error(location, fmt::format("{} has no elements: its range is empty", name));
  if (compute_volume(full_box) > limits::max_elements || covered_count > 4 * limits::max_elements) {
    throw_input_error(location,
                      fmt::format("{} has more than {} elements", name, limits::max_elements));
  }
  element_clauses_.assign(static_cast<std::size_t>(compute_volume(full_box)), nullptr);
  for (const Clause& clause : clauses) assign_clause(clause);
  const auto unassigned_element = std::ranges::find(element_clauses_, nullptr);
  if (unassigned_element != element_clauses_.end() && role < Role::reference) {
    throw_input_error(location,
                      fmt::format("{} is missing",
                                  describe_element(unassigned_element - element_clauses_.begin())));
  }
}

void Symbol::assign_clause(const Clause& clause) {
  const Entry& entry = *clause.entry;
  if (clause.box.size() != axes.size()) {
    throw_input_error(entry.location, fmt::format("{} has {} subscripts here and {} elsewhere",
                                                  name, clause.box.size(), axes.size()));
  }
  const auto element_count = static_cast<std::int64_t>(compute_volume(clause.box));
  for (std::int64_t n = 0; n < element_count; ++n) {
    std::int64_t element = 0;
    std::int64_t stride = 1;
    std::int64_t quotient = n;
    for (std::size_t a = axes.size(); a-- > 0;) {
      const std::int64_t offset =
          clause.box[a].first + quotient % clause.box[a].get_size() - axes[a].first_index;
      if (offset < 0 || offset >= axes[a].size) {
        throw_input_error(
            entry.location,
            fmt::format("{} is out of range for {}, whose subscript ranges from {} to {}",
                        quote_text(entry.name), name, axes[a].first_index,
                        get_axis_range(axes[a]).last));
      }
      element += offset * stride;
      stride *= axes[a].size;
      quotient /= clause.box[a].get_size();
    }
    const Clause*& assigned_clause = element_clauses_[element];
    // An entry with no line was set after the file was read, and overrides it.
    if (assigned_clause != nullptr &&
        compute_volume(assigned_clause->box) == compute_volume(clause.box) &&
        entry.location.line > 0) {
      throw_input_error(
          entry.location,
          fmt::format("{} is specified twice, by {} and by {}", describe_element(element),
                      quote_text(assigned_clause->entry->name), quote_text(entry.name)));
    }
    if (assigned_clause == nullptr ||
        compute_volume(clause.box) <= compute_volume(assigned_clause->box))
      assigned_clause = &clause;
  }
}

std::vector<std::int64_t> Symbol::get_subscripts(std::size_t element) const {
  std::vector<std::int64_t> result(axes.size());
  auto quotient = static_cast<std::int64_t>(element);
  for (std::size_t a = axes.size(); a-- > 0;) {
    result[a] = axes[a].first_index + quotient % axes[a].size;
    quotient /= axes[a].size;
  }
  return result;
}

std::string Symbol::get_element_name(std::size_t element) const {
  return axes.empty() ? name : fmt::format("{}[{}]", name, fmt::join(get_subscripts(element), ","));
}

std::string Symbol::describe_element(std::size_t element) const {
  return describe_symbol(role, get_element_name(element));
}

Bindings Symbol::get_bindings(std::size_t element) const {
  Bindings result;
  const std::vector<std::int64_t> values = get_subscripts(element);
  for (std::size_t a = 0; a < axes.size(); ++a) {
    result.emplace_back(element_clauses_[element]->variables[a], values[a]);
  }
  return result;
}

std::size_t Symbol::locate_element(const Syntax& syntax,
                                   const std::vector<std::int64_t>& subscripts,
                                   const Lowering& lowering) const {
  if (subscripts.size() != axes.size()) {
    lowering.throw_error(syntax,
                         fmt::format("{} takes {} subscript{}, but has {}", name, axes.size(),
                                     axes.size() == 1 ? "" : "s", subscripts.size()));
  }
  std::int64_t element = 0;
  for (std::size_t a = 0; a < axes.size(); ++a) {
    const std::int64_t size = axes[a].size;
    std::int64_t offset = subscripts[a] - axes[a].first_index;
    if (is_periodic[a]) offset = (offset % size + size) % size;
    if (offset < 0 || offset >= size) {
      lowering.throw_error(syntax,
                           fmt::format("{}[{}] is out of range", name, fmt::join(subscripts, ",")),
                           fmt::format("; the subscript ranges from {} to {}: add entries for the "
                                       "boundary elements, or make the index periodic",
                                       axes[a].first_index, get_axis_range(axes[a]).last));
    }
    element = element * size + offset;
  }
  return element;
}

}  // namespace plume
