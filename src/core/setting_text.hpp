// Parsing and formatting of setting values. Invalid values throw an InputError that names `key`.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "plume/error.hpp"

namespace plume {

inline double parse_real_setting(std::string_view key, std::string_view text) {
  const std::optional<double> value = parse_number(text);
  if (!value || std::isnan(*value))
    throw InputError(fmt::format("{} must be a number, not {}", key, quote_text(text)));
  return *value;
}

inline std::int64_t parse_integer_setting(std::string_view key, std::string_view text) {
  const double value = parse_real_setting(key, text);
  if (value != std::floor(value) || std::abs(value) > 1e18) {
    throw InputError(fmt::format("{} must be an integer, not {}", key, quote_text(text)));
  }
  return static_cast<std::int64_t>(value);
}

// Returns the element of `choices` whose to_string() equals `text` after normalise_keyword().
template <class Choice>
Choice parse_choice(std::string_view key, std::string_view text,
                    std::initializer_list<Choice> choices) {
  std::vector<std::string> names;
  for (const Choice choice : choices) {
    if (normalise_keyword(text) == normalise_keyword(names.emplace_back(to_string(choice))))
      return choice;
  }
  throw InputError(fmt::format("unknown {} {}{}", key, quote_text(text),
                               format_suggestion_or_list(text, names)));
}

template <class T, class Bound>
void check_range(std::string_view key, const std::optional<T>& value, Bound min_value,
                 Bound max_value) {
  if (value && !(*value >= min_value && *value <= max_value)) {
    throw InputError(
        fmt::format("{} must be from {} to {}, not {}", key, min_value, max_value, *value));
  }
}

template <class T>
void append_toml_line(std::string& toml, std::string_view key, const std::optional<T>& value) {
  if (value) toml += fmt::format("{} = {}\n", key, *value);
}

}  // namespace plume
