// Parses and classifies single table cells.
#pragma once

#include <optional>
#include <string_view>

namespace plume {

struct NumberFormat {
  char decimal_mark = '.';
  bool has_grouping = false;  // whether the other mark (point or comma) separates thousands
};

bool is_missing_cell(std::string_view cell);

// Returns nullopt unless the cell is a finite number.
std::optional<double> parse_cell(std::string_view cell, NumberFormat format);

// The format of a number that has both marks, such as 1,234.5 or 1.234,5.
std::optional<NumberFormat> detect_grouped_format(std::string_view cell);

// Whether the cell is a date, or a number in some format.
bool is_value_cell(std::string_view cell);

}  // namespace plume
