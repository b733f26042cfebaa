#include "reference/reference.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "model/problem_tables.hpp"
#include "model/row_filter.hpp"
#include "model/sampler.hpp"
#include "reference/reference_solve.hpp"

namespace plume {
namespace {

// The index of the saved time that matches `time`, with a tolerance for decimal rounding.
std::optional<std::size_t> find_save_index(const Model& model, double time) {
  const double direction = model.end < model.start ? -1 : 1;
  const auto upper_save = std::ranges::lower_bound(model.output.times, direction * time, {},
                                                   [&](double t) { return direction * t; });
  for (auto candidate = upper_save - (upper_save == model.output.times.begin() ? 0 : 1);
       candidate != model.output.times.end() && candidate <= upper_save; ++candidate) {
    if (std::abs(*candidate - time) <= 1e-9 * std::abs(model.end - model.start))
      return candidate - model.output.times.begin();
  }
  return std::nullopt;
}

Reference read_reference_table(const Problem& problem, const Model& model) {
  const std::filesystem::path& file = problem.reference_file;
  Table::Names expected_names = list_time_names({});
  expected_names.append_range(model.output.variables.elements);
  const auto [table, filter_columns] =
      filter_rows(Table::read_table(file, expected_names), problem.reference_row_filter);
  const std::size_t time_column = table.find_time_column({});
  const std::vector<double> times =
      table.parse_times(time_column, model.output.origin, model.get_max_time());
  std::vector<std::optional<std::size_t>> save_indices;
  std::vector<bool> is_time_matched(model.output.times.size());
  for (std::int64_t row = 0; row < table.get_row_count(); ++row) {
    const auto index = save_indices.emplace_back(find_save_index(model, times[row]));
    if (index && is_time_matched[*index])
      throw_input_error(table.get_row_location(row), fmt::format("duplicate time {}", times[row]));
    if (index) is_time_matched[*index] = true;
  }
  const auto match_count = std::ranges::count(is_time_matched, true);
  if (match_count == 0)
    throw_input_error(table.get_header_location(),
                      "none of the table's times is a saved time; list them in time.save");

  const std::size_t variable_count = model.output.variables.size();
  Reference reference{std::vector<double>(model.output.times.size() * variable_count, NAN),
                      fmt::format("{}, at the {} of its {} times that are saved", file.string(),
                                  match_count, table.get_row_count())};
  std::vector<bool> has_column(variable_count);
  for (std::size_t column = 0; column < table.get_names().size(); ++column) {
    const std::string& name = table.get_names()[column];
    if (column == time_column ||
        (filter_columns.contains(column) && !find_name(model.output.variables.elements, name)))
      continue;
    const auto variable = table.match_column(column, model.output.variables.elements,
                                             "neither a state nor an output");
    if (!variable) continue;
    if (has_column[*variable])
      throw_input_error(table.get_header_location(),
                        fmt::format("two columns specify {}", quote_text(name)));
    has_column[*variable] = true;
    const std::vector<double> values =
        table.parse_numbers(column, Table::MissingValuePolicy::as_nan);
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (const auto index = save_indices[row])
        reference.values[*index * variable_count + *variable] = values[row];
    }
  }
  if (std::ranges::all_of(reference.values, [](double value) { return std::isnan(value); }))
    throw_input_error(table.get_header_location(),
                      "the table has no value of a state or an output at a saved time");
  return reference;
}

// Evaluates the closed forms with one grid point per lane.
std::vector<double> evaluate_field_closed_forms(const Model& model, const Space& space,
                                                std::span<const Lanes> inputs) {
  std::vector<double> values(model.output.times.size() * model.output.variables.size(), NAN);
  std::vector<Lanes> states(space.get_wavenumber_state());
  for (std::size_t variable = 0; variable < model.output.reference.size(); ++variable) {
    const std::optional<NodeId>& node = model.output.reference[variable];
    if (!node) continue;
    const ArrayInfo& array = model.output.variables.arrays[variable];
    Interpreter interpreter(model.graph, {&*node, 1});
    for (std::size_t first_point = 0; first_point < array.size;
         first_point += interpreter_lane_count) {
      const std::size_t point_count =
          std::min<std::size_t>(interpreter_lane_count, array.size - first_point);
      for (std::size_t axis = 0; axis < space.axes.size(); ++axis) {
        for (std::size_t i = 0; i < point_count; ++i)
          states[space.field_count + axis][i] =
              space.get_coordinate(axis, static_cast<int>(first_point + i));
      }
      for (std::size_t time_index = 0; time_index < model.output.times.size(); ++time_index) {
        interpreter.evaluate_roots(model.output.times[time_index], states, inputs);
        std::copy_n(
            interpreter[0].begin(), point_count,
            &values[time_index * model.output.variables.size() + array.offset + first_point]);
      }
    }
  }
  return values;
}

std::vector<double> evaluate_closed_forms(const Model& model, std::span<const Lanes> inputs) {
  if (model.pde) return evaluate_field_closed_forms(model, *model.pde, inputs);
  std::vector<NodeId> roots;
  for (const auto& node : model.output.reference) {
    if (node) roots.push_back(*node);
  }
  Interpreter interpreter(model.graph, roots);
  std::vector<double> values;
  for (const double time : model.output.times) {
    interpreter.evaluate_roots(time, {}, inputs);
    std::size_t root_index = 0;
    for (const auto& node : model.output.reference)
      values.push_back(node ? interpreter[root_index++][0] : NAN);
  }
  return values;
}

}  // namespace

Reference find_reference(const Problem& problem, const Model& model) {
  if (model.pde && problem.reference.empty())
    throw_input_error({problem.source}, "to score fields, specify closed forms in [reference]");
  if (!problem.reference_file.empty()) return read_reference_table(problem, model);
  Sampler sampler(model);
  const std::vector<Lanes>& inputs = sampler.compute_medians();
  const std::string description_suffix = model.inputs.specs.empty() ? "" : ", at the median inputs";
  if (!problem.reference.empty())
    return {evaluate_closed_forms(model, inputs), "the closed form" + description_suffix,
            model.pde ? 1e-15 : 0};
  return {solve_reference(model, inputs),
          "an independent Runge-Kutta solve at a tight tolerance" + description_suffix, 1e-12};
}

}  // namespace plume
