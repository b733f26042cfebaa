// Column lookup by name or number, and parsing of the time column.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/dates.hpp"
#include "core/table.hpp"
#include "core/text.hpp"

namespace plume {
namespace {

[[noreturn]] void throw_date_error(const Table& table, std::int64_t row, std::size_t column) {
  throw_input_error(
      table.get_row_location(row),
      fmt::format("{} in the column {} is not a date in the format of the earlier rows",
                  quote_text(table.get_cell(row, column)), quote_text(table.get_names()[column])));
}

}  // namespace

std::size_t Table::find_column(const Formula& name) const {
  if (const auto column_index = find_name(names_, trim_whitespace(name.text))) {
    if (std::ranges::count(names_, names_[*column_index]) > 1)
      throw_input_error(header_location_,
                        fmt::format("two columns are named {}", quote_text(name.text)));
    return *column_index;
  }
  const double position = parse_number(name.text).value_or(0);
  if (position >= 1 && position <= static_cast<double>(names_.size()) &&
      position == std::floor(position))
    return static_cast<std::size_t>(position) - 1;
  const std::string request_location =
      name.location.line > 0
          ? fmt::format(", which {}:{} references", name.location.source, name.location.line)
          : "";
  throw_input_error(
      header_location_,
      fmt::format(
          "there is no column {}{}{}", quote_text(name.text), request_location,
          has_header_
              ? format_suggestion_or_list(name.text, names_)
              : fmt::format("; the table has no header, so specify a column index from 1 to {}",
                            names_.size())));
}

std::size_t Table::find_time_column(const Formula& name) const {
  if (!name.text.empty()) return find_column(name);
  if (!has_header_) return 0;
  for (const char* default_name : {"time", "t", "date"}) {
    if (find_name(names_, default_name)) return find_column({default_name, {}});
  }
  throw_input_error(header_location_,
                    "no column is named time, t or date; rename or specify the time column");
}

// Dates that are written as 20200130, with or without hours, minutes and seconds after them.
std::optional<std::vector<double>> Table::parse_compact_dates(std::size_t column,
                                                              double max_time) const {
  const bool is_named_date_column =
      normalise_keyword(names_[column]).contains("date") && get_cell(0, column).size() == 8;
  const auto get_number = [&](std::int64_t row) {
    return parse_cell(get_cell(row, column), number_format_).value_or(0);
  };
  if (!is_named_date_column && !(get_number(0) >= 19000101 && max_time < get_number(0) / 2))
    return std::nullopt;
  std::vector<double> days;
  for (std::int64_t row = 0; row < get_row_count(); ++row) {
    const std::optional<double> day = parse_compact_date(get_number(row));
    // A timestamp in seconds may start with digits that also parse as a date in a distant year.
    constexpr double year_2200 = 84006;
    if (day && (is_named_date_column || *day < year_2200)) {
      days.push_back(*day);
    } else if (is_named_date_column && get_number(0) >= 1e7) {
      throw_date_error(*this, row, column);
    } else {
      return std::nullopt;
    }
  }
  return days;
}

std::optional<std::vector<double>> Table::parse_dates(std::size_t column, double max_time) const {
  if (in_memory_columns_ != nullptr) {
    if (!(*in_memory_columns_)[column].has_dates) return std::nullopt;
    std::vector<double> days;
    for (std::int64_t row = 0; row < get_row_count(); ++row) {
      if (!std::isfinite(days.emplace_back((*in_memory_columns_)[column].values[rows_[row].index])))
        throw_input_error(
            get_row_location(row),
            fmt::format("the column {} has no value in this row", quote_text(names_[column])));
    }
    return days;
  }
  if (!is_possible_date(get_cell(0, column))) return parse_compact_dates(column, max_time);
  std::vector<double> days_by_order[2];
  for (const DateOrder order : {DateOrder::day_first, DateOrder::month_first}) {
    std::vector<double>& days = days_by_order[order == DateOrder::day_first ? 0 : 1];
    for (std::int64_t row = 0; row < get_row_count(); ++row) {
      const std::optional<double> day = parse_date(get_cell(row, column), order);
      if (!day) break;
      days.push_back(*day);
    }
  }
  const std::vector<double>& best_days =
      days_by_order[days_by_order[1].size() > days_by_order[0].size() ? 1 : 0];
  if (std::ssize(best_days) < get_row_count())
    throw_date_error(*this, std::ssize(best_days), column);
  if (days_by_order[0].size() != days_by_order[1].size() || days_by_order[0] == days_by_order[1])
    return best_days;
  // A row that select_rows() excluded may determine the order.
  for (const Cell stored_cell : storage_->columns[column]) {
    const bool is_day_first =
        parse_date(storage_->get_text(stored_cell), DateOrder::day_first).has_value();
    if (is_day_first !=
        parse_date(storage_->get_text(stored_cell), DateOrder::month_first).has_value())
      return days_by_order[is_day_first ? 0 : 1];
  }
  const auto row =
      std::ranges::mismatch(days_by_order[0], days_by_order[1]).in1 - days_by_order[0].begin();
  throw_input_error(
      get_row_location(row),
      fmt::format("the date {} has an ambiguous day and month order; write dates as 2020-01-31",
                  quote_text(get_cell(row, column))));
}

std::vector<double> Table::parse_times(std::size_t column, std::optional<double> origin,
                                       double max_time) const {
  std::optional<std::vector<double>> days = parse_dates(column, max_time);
  if (!days) return parse_numbers(column, MissingValuePolicy::reject);
  const double origin_day = origin.value_or(std::ranges::min(*days));
  // Rounding to the millisecond removes the floating-point error of a large day count.
  for (double& day : *days) day = std::round((day - origin_day) * 86'400'000) / 86'400'000;
  return *days;
}

}  // namespace plume
