#include "frontend/toml_items.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <sstream>

#include "core/text.hpp"
#include "frontend/toml_nesting.hpp"

namespace plume {
namespace {

std::vector<std::string_view> split_lines(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find('\n');
    lines.push_back(text.substr(0, end));
  }
  return lines;
}

// Returns a hint for a common TOML syntax error in `line`, or an empty string.
std::string get_syntax_hint(std::string_view line) {
  const std::size_t equals_index = line.find('=');
  if (line.find('\0') != std::string_view::npos) return "; save the file as UTF-8";
  if (equals_index == std::string_view::npos) return {};
  const std::string_view key = trim_whitespace(line.substr(0, equals_index));
  const std::string_view value =
      trim_whitespace(line.substr(equals_index + 1, line.find('#') - equals_index - 1));
  const auto needs_quoting = [](unsigned char c) { return c >= 0x80 || c == '['; };
  if (!key.starts_with('"') && std::ranges::any_of(key, needs_quoting)) {
    return fmt::format("; a non-ASCII or subscripted name requires quotes, as in \"{}\" = ...",
                       key.substr(0, 50));
  }
  if (key.ends_with('\'') || key.find('/') != std::string_view::npos) {
    return "; an equation's key is the state's plain name, as in x = \"-x\"";
  }
  if (value.empty() || value.find_first_of("\"'[{") != std::string_view::npos) return {};
  if (value.find_first_not_of("-0123456789,") == std::string_view::npos &&
      value.find(',') != std::string_view::npos) {
    return "; the decimal separator is '.'";
  }
  return "; write an expression in ASCII double quotes, and a number as 0.5 or 1e-3";
}

}  // namespace

TomlItems::TomlItems(std::string_view text, std::string source)
    : source_(std::move(source)), lines_(split_lines(text)) {
  check_toml_nesting(text, source_);
  try {
    root_ = toml::parse(text, source_);
  } catch (const toml::parse_error& error) {
    const SourceLocation location = get_location(error.source());
    throw_input_error(location, fmt::format("not valid TOML: {}{}", error.description(),
                                            get_syntax_hint(get_line(location))));
  }
}

SourceLocation TomlItems::get_location(const toml::source_region& region) const {
  return {source_, static_cast<int>(region.begin.line), static_cast<int>(region.begin.column)};
}

std::string_view TomlItems::get_line(const SourceLocation& location) const {
  return location.line >= 1 && location.line <= std::ssize(lines_) ? lines_[location.line - 1] : "";
}

std::vector<Item> TomlItems::get_items(const Item& parent) const {
  if (!parent.value->is_table()) {
    throw_input_error(
        parent.location,
        fmt::format("{0} must be a table: write [{0}] on a line of its own", parent.key));
  }
  std::vector<Item> result;
  for (const auto& [key, value] : *parent.value->as_table()) {
    result.push_back({std::string(key.str()), get_location(key.source()), &value});
  }
  std::ranges::sort(result, {}, [](const Item& item) {
    return std::pair(item.location.line, item.location.column);
  });
  return result;
}

std::vector<Item> TomlItems::get_keyword_items(const Item& parent) const {
  std::vector<Item> result = get_items(parent);
  std::set<std::string> seen_keys;
  for (Item& item : result) {
    item.key = normalise_keyword(item.key) == "realizations" ? "realisations"
                                                             : normalise_keyword(item.key);
    if (!seen_keys.insert(item.key).second)
      throw_input_error(item.location, fmt::format("{} is specified twice", quote_text(item.key)));
  }
  return result;
}

Formula TomlItems::read_formula(const toml::node& node, std::string_view description) const {
  SourceLocation location = get_location(node.source());
  if (const auto* integer_node = node.as_integer())
    return {std::to_string(integer_node->get()), location};
  if (const auto* floating_point_node = node.as_floating_point()) {
    if (std::isnan(floating_point_node->get()))
      throw_input_error(location, fmt::format("{} is not a number", description));
    return {fmt::format("{}", floating_point_node->get()), location};
  }
  if (const auto* boolean_node = node.as_boolean())
    return {boolean_node->get() ? "true" : "false", location};
  if (node.is_date() || node.is_date_time()) {
    std::ostringstream text;
    node.visit([&](const auto& value) { text << value; });
    if (description == "origin") return {text.str(), location};
  }
  if (!node.is_string()) {
    throw_input_error(location,
                      fmt::format("{} must be a number, or an expression in quotes", description));
  }
  // The text starts after the opening quotes, or on the next line if a triple quote ends the line.
  const std::string_view opening_line = trim_whitespace(get_line(location));
  const bool is_triple_quoted = opening_line.find("\"\"\"") != std::string_view::npos ||
                                opening_line.find("'''") != std::string_view::npos;
  location.column += is_triple_quoted ? 3 : 1;
  if (node.source().end.line > node.source().begin.line &&
      (opening_line.ends_with("\"\"\"") || opening_line.ends_with("'''"))) {
    location = {location.source, location.line + 1, 1};
  }
  return {node.as_string()->get(), location};
}

std::vector<Formula> TomlItems::read_formulas(const toml::node& node,
                                              std::string_view description) const {
  if (!node.is_array()) return {read_formula(node, description)};
  std::vector<Formula> result;
  for (const toml::node& element : *node.as_array())
    result.push_back(read_formula(element, description));
  if (result.empty())
    throw_input_error(get_location(node.source()), fmt::format("{} is an empty list", description));
  return result;
}

std::pair<Formula, Formula> TomlItems::read_formula_pair(const Item& item,
                                                         std::string_view example) const {
  if (!item.value->is_array() || item.value->as_array()->size() != 2) {
    throw_input_error(
        item.location,
        fmt::format("{0} must be a list of two values, as in {0} = {1}", item.key, example));
  }
  const std::vector<Formula> values = read_formulas(*item.value, item.key);
  return {values[0], values[1]};
}

void TomlItems::add_entry(const Item& item, std::vector<Entry>& entries) const {
  if (!item.value->is_array()) {
    entries.push_back({item.key, read_formula(*item.value, quote_text(item.key)), item.location});
    return;
  }
  if (item.key.find('[') != std::string::npos) {
    throw_input_error(item.location,
                      fmt::format("a list requires a key without subscripts, not {}; a "
                                  "list such as k = [1, 2] is indexed from 1",
                                  quote_text(item.key)));
  }
  int element_index = 0;
  for (Formula& element : read_formulas(*item.value, quote_text(item.key))) {
    entries.push_back(
        {fmt::format("{}[{}]", item.key, ++element_index), std::move(element), item.location});
  }
}

std::vector<Entry> TomlItems::read_entries(const Item& table) const {
  std::vector<Entry> result;
  for (const Item& item : get_items(table)) add_entry(item, result);
  return result;
}

std::vector<Item> TomlItems::get_keyword_items(const Item& parent, std::string_view context,
                                               const std::vector<std::string>& allowed_keys) const {
  std::vector<Item> result = get_keyword_items(parent);
  for (const Item& item : result) {
    if (std::ranges::count(allowed_keys, item.key) > 0) continue;
    throw_input_error(item.location,
                      fmt::format("unknown key {} in {}{}", quote_text(item.key), context,
                                  format_suggestion_or_list(item.key, allowed_keys)));
  }
  return result;
}

std::size_t TomlItems::read_choice(const Item& item,
                                   const std::vector<std::string>& choices) const {
  const Formula value = read_formula(item);
  const auto choice_index = find_name(choices, value.text);
  if (!choice_index)
    throw_input_error(value.location,
                      fmt::format("unknown {} {}{}", item.key, quote_text(value.text),
                                  format_suggestion_or_list(value.text, choices)));
  return *choice_index;
}

}  // namespace plume
