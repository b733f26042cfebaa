// Parses the TOML table [events].
#include <fmt/format.h>

#include "core/text.hpp"
#include "frontend/toml_items.hpp"

namespace plume {

Event read_event(const TomlItems& toml, const Item& item) {
  Event event{.name = item.key, .location = item.location};
  if (!item.value->is_table()) {
    event.stop_condition = toml.read_formula(item);
    return event;
  }
  const std::pair<const char*, Formula*> scalar_fields[] = {{"stop", &event.stop_condition},
                                                            {"every", &event.period},
                                                            {"from", &event.start_time},
                                                            {"until", &event.end_time},
                                                            {"count", &event.max_dose_count}};
  const std::vector<Item> fields = toml.get_keyword_items(
      item, "an event", {"at", "every", "from", "until", "count", "add", "set", "stop"});
  for (const Item& field : fields) {
    if (field.key == "at") event.times = toml.read_formulas(*field.value, "at");
    for (const auto& [key, formula] : scalar_fields) {
      if (field.key == key) *formula = toml.read_formula(field);
    }
    if (field.key != "add" && field.key != "set") continue;
    if (!field.value->is_table())
      throw_input_error(
          field.location,
          fmt::format("{0} must be a table of states, as in {0} = {{ x = 100 }}", field.key));
    (field.key == "add" ? event.increments : event.assignments) = toml.read_entries(field);
  }
  if (!event.stop_condition.text.empty()) {
    if (fields.size() > 1)
      throw_input_error(
          item.location,
          fmt::format("the event {} has a stop condition, so it accepts no other keys",
                      quote_text(item.key)));
    return event;
  }
  const bool has_bounds =
      !(event.start_time.text + event.end_time.text + event.max_dose_count.text).empty();
  if (event.times.empty() == event.period.text.empty() || (has_bounds && !event.times.empty())) {
    throw_input_error(item.location,
                      fmt::format("the dose {} requires either at = [times], or every "
                                  "= interval with any of from, until and count",
                                  quote_text(item.key)));
  }
  if (event.increments.empty() && event.assignments.empty())
    throw_input_error(
        item.location,
        fmt::format(
            "the dose {} modifies no state; specify add = {{ x = 100 }} or set = {{ x = 0 }}",
            quote_text(item.key)));
  return event;
}

}  // namespace plume
