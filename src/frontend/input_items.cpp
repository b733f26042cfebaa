// Parses the TOML table [inputs].
#include <fmt/format.h>

#include "core/text.hpp"
#include "frontend/toml_items.hpp"

namespace plume {

TabulatedInput read_tabulated_input(const TomlItems& toml, const Item& item) {
  TabulatedInput input{.name = item.key, .location = item.location};
  if (item.value->is_string()) {
    input.file = toml.read_formula(item).text;
    return input;
  }
  if (!item.value->is_table()) {
    throw_input_error(item.location,
                      fmt::format("the input {} must be a file name or a table, such as "
                                  R"({{ file = "rain.csv", time = "day", column = "mm" }})",
                                  quote_text(item.key)));
  }
  for (const Item& field : toml.get_keyword_items(
           item, "an input",
           {"file", "time", "column", "values", "interpolation", "outside", "where"})) {
    if (field.key == "file") {
      input.file = toml.read_formula(field).text;
    } else if (field.key == "time" && field.value->is_array()) {
      input.times = toml.read_formulas(*field.value, "time");
    } else if (field.key == "where") {
      input.row_filter = toml.read_formula(field);
    } else if (field.key == "values") {
      input.values = toml.read_formulas(*field.value, "values");
    } else if (field.key == "interpolation") {
      input.interpolation =
          static_cast<Interpolation>(toml.read_choice(field, {"linear", "step", "smooth"}));
    } else if (field.key == "outside") {
      input.extrapolation =
          static_cast<Extrapolation>(toml.read_choice(field, {"refuse", "hold", "zero"}));
    } else {
      (field.key == "time" ? input.time_column : input.value_column) = toml.read_formula(field);
    }
  }
  if (input.file.empty() == input.values.empty() || input.times.size() != input.values.size()) {
    throw_input_error(
        item.location,
        fmt::format("the input {} requires either a file, or the lists time and values "
                    "of equal length; time has {} elements and values has {}",
                    quote_text(item.key), input.times.size(), input.values.size()));
  }
  if (input.file.empty() && !input.row_filter.text.empty())
    throw_input_error(input.row_filter.location,
                      fmt::format("where selects rows of a file, but the input {} has no file",
                                  quote_text(item.key)));
  return input;
}

}  // namespace plume
