// Parses a TOML problem file into a Problem.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/files.hpp"
#include "core/limits.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "frontend/toml_items.hpp"
#include "plume/error.hpp"
#include "plume/problem.hpp"

namespace plume {
namespace {

class ProblemReader : TomlItems {
 public:
  explicit ProblemReader(Problem& problem)
      : TomlItems(problem.text, problem.source), problem_(problem) {}

  void read_tables() {
    for (const Item& item : get_keyword_items(get_root())) read_table(item);
    if (problem_.start.text.empty()) {
      throw_input_error({problem_.source},
                        "time.span is missing; add a [time] table with span = [start, end]");
    }
  }

 private:
  void read_table(const Item& table) {
    const std::pair<const char*, std::vector<Entry>*> entry_tables[] = {
        {"parameters", &problem_.parameters},   {"initial", &problem_.initial},
        {"definitions", &problem_.definitions}, {"equations", &problem_.equations},
        {"outputs", &problem_.outputs},         {"history", &problem_.history},
        {"likelihood", &problem_.likelihood},   {"boundary", &problem_.boundary}};
    std::vector<std::string> known_names = {"time",        "solver", "pce",    "indices",
                                            "reference",   "inputs", "events", "data",
                                            "discrepancy", "infer",  "space"};
    for (const auto& [name, entries] : entry_tables) {
      known_names.emplace_back(name);
      if (table.key != name) continue;
      *entries = this->read_entries(table);
      return;
    }
    if (table.key == "time") {
      for (const Item& item : get_keyword_items(table, "[time]", {"span", "save", "origin"}))
        read_time(item);
    } else if (table.key == "solver") {
      read_solver(table);
    } else if (table.key == "pce") {
      for (const Item& item : get_keyword_items(table))
        problem_.pce = apply_setting(problem_.pce, item, *item.value);
    } else if (table.key == "indices") {
      for (const Item& item : get_items(table)) read_index(item);
    } else if (table.key == "inputs") {
      for (const Item& item : get_items(table))
        problem_.inputs.push_back(read_tabulated_input(*this, item));
    } else if (table.key == "events") {
      for (const Item& item : get_items(table)) problem_.events.push_back(read_event(*this, item));
    } else if (table.key == "space") {
      for (const Item& item : get_items(table)) read_axis(item);
    } else if (table.key == "data") {
      read_data(table);
    } else if (table.key == "discrepancy") {
      for (const Item& item : get_items(table)) read_discrepancy(item);
    } else if (table.key == "infer") {
      for (const Item& item : get_keyword_items(table)) read_infer(item);
    } else if (table.key == "reference") {
      read_reference(table);
    } else {
      throw_input_error(
          table.location,
          fmt::format("unknown {} {}{}",
                      table.value->is_table() ? "table" : "key outside any table,",
                      quote_text(table.key), format_suggestion_or_list(table.key, known_names)));
    }
  }

  void read_time(const Item& item) {
    if (item.key == "span") {
      std::tie(problem_.start, problem_.end) = read_formula_pair(item, "[0, 10]");
    } else if (item.key == "origin") {
      problem_.origin = read_formula(item);
    } else if (item.value->is_table()) {
      read_log_times(item);
    } else if (item.value->is_array()) {
      problem_.save_times = read_formulas(*item.value, "save");
    } else {
      const Formula value_formula = read_formula(*item.value, "save");
      const double count = parse_number(value_formula.text).value_or(0);
      if (!(count >= 1 && count <= limits::max_saved_times) || count != std::floor(count)) {
        throw_input_error(value_formula.location,
                          fmt::format("save must be a count of times from 1 to {}, or a list of "
                                      "times, not {}",
                                      limits::max_saved_times, quote_text(value_formula.text)));
      }
      problem_.save_count = static_cast<int>(count);
    }
  }

  void read_log_times(const Item& table) {
    std::pair<Formula, Formula> endpoints;
    double count = 0;
    for (const Item& item : get_keyword_items(table, "save", {"log", "count"})) {
      if (item.key == "log") endpoints = read_formula_pair(item, "[1e-3, 1e3]");
      if (item.key == "count") count = parse_number(read_formula(item).text).value_or(0);
    }
    const double first_time = parse_number(endpoints.first.text).value_or(0);
    const double last_time = parse_number(endpoints.second.text).value_or(0);
    if (!(first_time > 0 && last_time > 0 && count >= 2 && count <= limits::max_saved_times) ||
        count != std::floor(count))
      throw_input_error(table.location,
                        fmt::format("logarithmically spaced times require positive numbers in log "
                                    "and an integer count from 2 to {}, such as save = {{ log = "
                                    "[1e-3, 1e3], count = 61 }}; got log = [{}, {}], count = {}",
                                    limits::max_saved_times, quote_text(endpoints.first.text),
                                    quote_text(endpoints.second.text), count));
    problem_.save_times = {endpoints.first, endpoints.second};
    for (int i = 1; i + 1 < count; ++i) {
      const double exponent = std::log10(first_time) +
                              (std::log10(last_time) - std::log10(first_time)) * i / (count - 1);
      problem_.save_times.push_back(
          {fmt::format("{:.15g}", std::pow(10, exponent)), table.location});
    }
  }

  void read_axis(const Item& item) {
    SpaceAxis& axis =
        problem_.space.emplace_back(SpaceAxis{.name = item.key, .location = item.location});
    const std::vector<Item> fields =
        item.value->is_table() ? get_keyword_items(item, "an axis", {"span", "points", "boundary"})
                               : std::vector<Item>();
    if (fields.size() != 3)
      throw_input_error(
          item.location,
          fmt::format("axis {} requires span, points and boundary, such as "
                      R"({{ span = [0, 1], points = 64, boundary = "periodic" }}, or "dirichlet")",
                      quote_text(item.key)));
    for (const Item& field : fields) {
      if (field.key == "span") std::tie(axis.start, axis.end) = read_formula_pair(field, "[0, 1]");
      if (field.key == "points") axis.point_count = read_formula(field);
      if (field.key == "boundary")
        axis.is_periodic = read_choice(field, {"periodic", "dirichlet"}) == 0;
    }
  }

  void read_data(const Item& table) {
    for (const Item& item : get_keyword_items(table, "[data]", {"file", "time", "where"})) {
      if (item.key == "file") problem_.data.file = read_formula(item).text;
      if (item.key == "time") problem_.data.time_column = read_formula(item);
      if (item.key == "where") problem_.data.row_filter = read_formula(item);
    }
  }

  void read_discrepancy(const Item& item) {
    Discrepancy& discrepancy = problem_.discrepancies.emplace_back(
        Discrepancy{.column = item.key, .location = item.location});
    if (item.value->is_table()) {
      for (const Item& field : get_keyword_items(item, "a discrepancy", {"sd", "length"}))
        (field.key == "sd" ? discrepancy.sd : discrepancy.length_scale) = read_formula(field);
    }
    if (discrepancy.sd.text.empty() || discrepancy.length_scale.text.empty())
      throw_input_error(
          item.location,
          fmt::format(
              "the discrepancy of {} requires sd and length, such as {{ sd = 0.1, length = 5 }}",
              quote_text(item.key)));
  }

  void read_infer(const Item& item) {
    if (item.key == "alpha" || item.key == "length_scale") {
      (item.key == "alpha" ? problem_.alpha_prior : problem_.length_scale_prior) =
          read_formula(item);
    } else {
      problem_.infer = apply_setting(problem_.infer, item, *item.value);
    }
  }

  void read_index(const Item& item) {
    IndexRange index{item.key, {}, {}, /*is_periodic=*/false, item.location};
    if (!item.value->is_table()) {
      std::tie(index.first, index.last) = read_formula_pair(item, "[1, 40]");
    } else {
      for (const Item& field : get_keyword_items(item)) {
        if (field.key == "range") {
          std::tie(index.first, index.last) = read_formula_pair(field, "[1, 40]");
        } else if (field.key == "periodic" && field.value->is_boolean()) {
          index.is_periodic = field.value->as_boolean()->get();
        } else {
          throw_input_error(field.location,
                            fmt::format("invalid key or value for {} in the index {}; expected a "
                                        "table such as {{ range = [1, 40], periodic = true }}",
                                        quote_text(field.key), quote_text(item.key)));
        }
      }
      if (index.first.text.empty())
        throw_input_error(item.location,
                          fmt::format("the index {} has no range; add range = [first, last]",
                                      quote_text(item.key)));
    }
    problem_.indices.push_back(std::move(index));
  }

  void read_reference(const Item& table) {
    const std::vector<Item> reference_items = get_items(table);
    // Without a file, `where` is the name of a state or an output.
    const bool has_file = std::ranges::any_of(
        reference_items, [](const Item& item) { return normalise_keyword(item.key) == "file"; });
    for (const Item& item : reference_items) {
      if (normalise_keyword(item.key) == "file") {
        problem_.reference_file = read_formula(*item.value, "file").text;
      } else if (has_file && normalise_keyword(item.key) == "where") {
        problem_.reference_row_filter = read_formula(item);
      } else {
        add_entry(item, problem_.reference);
      }
    }
    if (!problem_.reference_file.empty() && !problem_.reference.empty()) {
      throw_input_error(table.location,
                        "[reference] accepts either a file or closed forms, not both");
    }
  }

  // Returns `settings` with `value` applied. Validating each value separately gives an error the
  // location of `item`.
  template <class SettingsType = Settings>
  [[nodiscard]] SettingsType apply_setting(SettingsType settings, const Item& item,
                                           const toml::node& value) const {
    const Formula value_formula = read_formula(value, quote_text(item.key));
    try {
      settings.set_value(item.key, value_formula.text);
    } catch (const InputError& error) {
      throw_input_error(item.location, error.what());
    }
    return settings;
  }

  void read_solver(const Item& table) {
    Settings& settings = problem_.settings;
    for (const Item& item : get_keyword_items(table)) {
      if (item.key == "length_scale" && item.value->is_array()) {
        for (const toml::node& value : *item.value->as_array()) {
          settings.length_scales.push_back(apply_setting({}, item, value).length_scales.at(0));
        }
      } else if ((item.key == "alpha" || item.key == "length_scale") && item.value->is_table()) {
        for (const Item& state : get_items(item)) {
          const Settings state_settings = apply_setting({}, item, *state.value);
          if (state_settings.alpha) {
            settings.alpha_by_state[state.key] = *state_settings.alpha;
          } else {
            settings.length_scale_by_state[state.key] = state_settings.length_scales.at(0);
          }
        }
      } else {
        settings = apply_setting(settings, item, *item.value);
      }
    }
    try {
      resolve_settings(settings, Precision::double_precision);
    } catch (const InputError& error) {
      throw_input_error(table.location, error.what());
    }
  }

  Problem& problem_;
};

}  // namespace

Problem parse_problem(std::string_view toml, std::string_view source) {
  Problem problem;
  problem.source = source;
  problem.text = toml;
  ProblemReader(problem).read_tables();
  return problem;
}

Problem read_problem(const std::filesystem::path& file) {
  Problem problem = parse_problem(read_input_file(file, limits::max_file_bytes), file.string());
  const auto resolve_path = [&](std::filesystem::path& path) {
    if (!path.empty()) path = file.parent_path() / path;
  };
  resolve_path(problem.reference_file);
  resolve_path(problem.data.file);
  for (TabulatedInput& input : problem.inputs) resolve_path(input.file);
  return problem;
}

}  // namespace plume
