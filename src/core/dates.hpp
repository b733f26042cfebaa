// Parses dates into days since 1970. docs/tables.md lists the formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace plume {

// How to read a date such as 01/02/2020.
enum class DateOrder : std::uint8_t { unknown, day_first, month_first };

// With DateOrder::unknown, returns nullopt for a format whose field order is ambiguous.
std::optional<double> parse_date(std::string_view text, DateOrder order = DateOrder::unknown);

// Reads the digits of `number` as YYYYMMDD, optionally followed by hh, hhmm or hhmmss.
std::optional<double> parse_compact_date(double number);

inline bool is_possible_date(std::string_view text) {
  return parse_date(text, DateOrder::day_first) || parse_date(text, DateOrder::month_first);
}

}  // namespace plume
