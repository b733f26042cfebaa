// The tables of a problem file as lists of items, each with its source location.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <vector>

#include "plume/problem.hpp"

namespace plume {

struct Item {
  std::string key;
  SourceLocation location;
  const toml::node* value;
};

// Every function throws InputError for an invalid key, type or value.
class TomlItems {
 public:
  // `text` must outlive this object.
  TomlItems(std::string_view text, std::string source);

  [[nodiscard]] Item get_root() const { return {"the file", {}, &root_}; }

  // Returns the items of `parent` in file order, which toml++ does not preserve.
  [[nodiscard]] std::vector<Item> get_items(const Item& parent) const;
  // Like get_items, with each key normalised as a case-insensitive keyword.
  [[nodiscard]] std::vector<Item> get_keyword_items(const Item& parent) const;
  // Also rejects keys that are not in `allowed_keys`; `context` names the table in the error.
  [[nodiscard]] std::vector<Item> get_keyword_items(
      const Item& parent, std::string_view context,
      const std::vector<std::string>& allowed_keys) const;

  [[nodiscard]] Formula read_formula(const toml::node& node, std::string_view description) const;
  [[nodiscard]] Formula read_formula(const Item& item) const {
    return read_formula(*item.value, item.key);
  }
  // Reads a list; a scalar `node` gives a list of one element.
  [[nodiscard]] std::vector<Formula> read_formulas(const toml::node& node,
                                                   std::string_view description) const;
  [[nodiscard]] std::pair<Formula, Formula> read_formula_pair(const Item& item,
                                                              std::string_view example) const;
  // Returns the index of the item's value in `choices`.
  [[nodiscard]] std::size_t read_choice(const Item& item,
                                        const std::vector<std::string>& choices) const;

  // Appends one entry to `entries`, or one per element if the value is a list.
  void add_entry(const Item& item, std::vector<Entry>& entries) const;
  [[nodiscard]] std::vector<Entry> read_entries(const Item& table) const;

 private:
  [[nodiscard]] SourceLocation get_location(const toml::source_region& region) const;
  [[nodiscard]] std::string_view get_line(const SourceLocation& location) const;

  std::string source_;
  std::vector<std::string_view> lines_;
  toml::table root_;
};

// These read one item of [inputs] and of [events] respectively.
TabulatedInput read_tabulated_input(const TomlItems& toml, const Item& item);
Event read_event(const TomlItems& toml, const Item& item);

}  // namespace plume
