#include "model/problem_tables.hpp"

#include "model/row_filter.hpp"
#include "model/symbol.hpp"

namespace plume {

Table::Names list_time_names(const Formula& time) {
  return time.text.empty() ? Table::Names{"time", "t", "date"} : Table::Names{time.text};
}

Table::Names list_sweep_names(const Problem& problem) {
  Table::Names names;
  for (const auto* entries : {&problem.parameters, &problem.initial}) {
    for (const Entry& entry : *entries) names.push_back(parse_key(entry.name, entry.location).text);
  }
  return names;
}

Table open_data_table(const Problem& problem) {
  Table::Names names = list_time_names(problem.data.time_column);
  for (const Entry& entry : problem.likelihood) names.push_back(entry.name);
  return filter_rows(Table::open_table(problem, problem.data.file, names), problem.data.row_filter)
      .table;
}

}  // namespace plume
