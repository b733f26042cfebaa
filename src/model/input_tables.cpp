#include "model/input_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/dates.hpp"
#include "core/text.hpp"
#include "model/problem_tables.hpp"
#include "model/row_filter.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

// Returns the index of input.value_column if set; else that of the column named input.name, or of
// the other column of two, or of the only numeric one besides `time_column` and the filter columns.
std::size_t find_value_column(const FilteredTable& filtered_table, const TabulatedInput& input,
                              std::size_t time_column) {
  const Table& table = filtered_table.table;
  if (!input.value_column.text.empty()) return table.find_column(input.value_column);
  if (!find_name(table.get_names(), input.name)) {
    if (table.get_names().size() == 2) return 1 - time_column;
    std::vector<std::size_t> candidates;
    for (std::size_t column = 0; column < table.get_names().size(); ++column) {
      if (column != time_column && !filtered_table.filter_columns.contains(column) &&
          table.contains_numbers(column))
        candidates.push_back(column);
    }
    if (candidates.size() == 1) return candidates.front();
  }
  return table.find_column({input.name, input.location});
}

std::vector<Curve::Row> read_curve_rows(const FilteredTable& filtered_table,
                                        const TabulatedInput& input, std::optional<double> origin,
                                        double max_time) {
  const Table& table = filtered_table.table;
  const std::size_t time_column = table.find_time_column(input.time_column);
  const std::size_t column = find_value_column(filtered_table, input, time_column);
  if (column == time_column)
    throw_input_error(
        input.location,
        fmt::format("the values and the times of the input {} are the same column, {}",
                    quote_text(input.name), quote_text(table.get_names()[column])));
  const std::vector<double> times = table.parse_times(time_column, origin, max_time);
  const std::vector<double> values = table.parse_numbers(column, Table::MissingValuePolicy::as_nan);
  std::vector<Curve::Row> rows;
  for (std::int64_t row = 0; row < table.get_row_count(); ++row)
    rows.push_back({times[row], values[row], table.get_row_location(row)});
  if (times.front() > times.back() && std::ranges::is_sorted(times, std::greater()))
    std::ranges::reverse(rows);
  return rows;
}

// The table of each input that has a file, by the input's name. Each file is read once.
std::map<std::string, FilteredTable> open_input_tables(const Problem& problem) {
  std::map<std::filesystem::path, Table::Names> expected_names;
  for (const TabulatedInput& input : problem.inputs) {
    if (input.file.empty()) continue;
    Table::Names& names = expected_names[input.file];
    names.append_range(list_time_names(input.time_column));
    names.push_back(input.value_column.text.empty() ? input.name : input.value_column.text);
  }
  std::map<std::string, FilteredTable> tables;
  for (const auto& [file, names] : expected_names) {
    const Table table = Table::open_table(problem, file, names);
    for (const TabulatedInput& input : problem.inputs) {
      if (input.file == file) tables.emplace(input.name, filter_rows(table, input.row_filter));
    }
  }
  return tables;
}

// Returns max(|start|, |end|), or 0 if the span cannot be resolved yet, for example because it
// reads a tabulated input. build_model_variant() resolves the span again and reports any error.
double resolve_max_time(const Problem& problem, Resolver& resolver) {
  try {
    return std::max(std::abs(resolver.resolve_constant(problem.start, "time.span")),
                    std::abs(resolver.resolve_constant(problem.end, "time.span")));
  } catch (const InputError&) {
    return 0;
  }
}

}  // namespace

void read_inputs(const Problem& problem, Resolver& resolver, Model& model) {
  const std::map<std::string, FilteredTable> tables = open_input_tables(problem);
  const double max_time = tables.empty() ? 0 : resolve_max_time(problem, resolver);
  const auto update_origin = [&](const Table& table, const Formula& time) {
    if (const auto days = table.parse_dates(table.find_time_column(time), max_time))
      model.output.origin =
          std::min(std::ranges::min(*days), model.output.origin.value_or(HUGE_VAL));
  };
  for (const TabulatedInput& input : problem.inputs) {
    if (!input.file.empty()) update_origin(tables.at(input.name).table, input.time_column);
  }
  if (model.output.origin && !problem.data.file.empty())
    update_origin(open_data_table(problem), problem.data.time_column);
  if (!problem.origin.text.empty()) {
    model.output.origin = parse_date(problem.origin.text);
    if (!model.output.origin)
      throw_input_error(problem.origin.location,
                        fmt::format("origin must be a date, as in 2020-03-01, not {}",
                                    quote_text(problem.origin.text)));
  }
  for (const TabulatedInput& input : problem.inputs) {
    std::vector<Curve::Row> rows;
    if (!input.file.empty())
      rows = read_curve_rows(tables.at(input.name), input, model.output.origin, max_time);
    for (std::size_t i = 0; i < std::min(input.times.size(), input.values.size()); ++i) {
      rows.push_back({resolver.resolve_constant(input.times[i], "the times of " + input.name),
                      resolver.resolve_constant(input.values[i], "the values of " + input.name),
                      input.times[i].location});
    }
    model.system.curves.emplace_back(model.graph, input, std::move(rows));
  }
}

}  // namespace plume
