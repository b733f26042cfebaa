#include <fmt/format.h>

#include "core/setting_text.hpp"
#include "core/settings.hpp"

namespace plume {

std::string_view to_string(CoefficientRule rule) {
  constexpr std::string_view names[] = {"auto",     "tensor",     "sparse",
                                        "sampling", "importance", "least-squares"};
  return names[static_cast<int>(rule)];
}

std::string_view to_string(SurrogateKind kind) {
  return kind == SurrogateKind::polynomial ? "polynomial" : "gp";
}

void check_ranges(const PceSettings& settings) {
  check_range("degree", settings.degree, 1, 40);
  check_range("points", settings.points_per_axis, 1, 64);
  check_range("nodes", settings.node_count, 2, 1'000'000'000);
  check_range("replicates", settings.replicate_count, 1, 1000);
  check_range("hyperbolic", settings.hyperbolic_exponent, 0.1, 1.0);
  check_range("aim", settings.target_error, 1e-12, 0.02);
}

void PceSettings::set_value(std::string_view key, std::string_view value) {
  const std::string normalised_key = normalise_keyword(key);
  const std::pair<const char*, std::optional<std::int64_t> PceSettings::*> integer_fields[] = {
      {"degree", &PceSettings::degree},
      {"points", &PceSettings::points_per_axis},
      {"nodes", &PceSettings::node_count},
      {"replicates", &PceSettings::replicate_count}};
  PceSettings updated_settings = *this;
  if (const auto* integer_field = std::ranges::find(integer_fields, normalised_key,
                                                    [](const auto& entry) { return entry.first; });
      integer_field != std::end(integer_fields)) {
    updated_settings.*integer_field->second = parse_integer_setting(normalised_key, value);
  } else if (normalised_key == "hyperbolic" || normalised_key == "aim") {
    (normalised_key == "aim" ? updated_settings.target_error
                             : updated_settings.hyperbolic_exponent) =
        parse_real_setting(normalised_key, value);
  } else if (normalised_key == "rule") {
    updated_settings.rule = parse_choice(
        normalised_key, value,
        {CoefficientRule::automatic, CoefficientRule::tensor, CoefficientRule::sparse,
         CoefficientRule::sampling, CoefficientRule::importance, CoefficientRule::least_squares});
  } else if (normalised_key == "surrogate") {
    updated_settings.surrogate = parse_choice(
        normalised_key, value, {SurrogateKind::polynomial, SurrogateKind::gaussian_process});
  } else {
    throw InputError(fmt::format(
        "unknown key {} in [pce]{}", quote_text(key),
        format_suggestion_or_list(key, {"degree", "rule", "points", "nodes", "replicates",
                                        "hyperbolic", "aim", "surrogate"})));
  }
  check_ranges(updated_settings);
  *this = updated_settings;
}

void PceSettings::apply_overrides(const std::map<std::string, std::string>& values) {
  const PceSettings previous_settings = *this;
  for (const auto& [key, value] : values) set_value(key, value);
  if (surrogate != previous_settings.surrogate) {
    hyperbolic_exponent.reset();
    if (!values.contains("rule")) rule = CoefficientRule::automatic;
    if (!values.contains("degree")) degree.reset();
  }
  if (surrogate != previous_settings.surrogate || rule != previous_settings.rule)
    points_per_axis = node_count = std::nullopt;
  if (values.contains("degree") && points_per_axis <= degree) points_per_axis.reset();
}

std::string to_toml(const PceSettings& settings) {
  std::string text = fmt::format("rule = \"{}\"\nsurrogate = \"{}\"\n", to_string(settings.rule),
                                 to_string(settings.surrogate));
  append_toml_line(text, "degree", settings.degree);
  append_toml_line(text, "points", settings.points_per_axis);
  append_toml_line(text, "nodes", settings.node_count);
  append_toml_line(text, "replicates", settings.replicate_count);
  append_toml_line(text, "hyperbolic", settings.hyperbolic_exponent);
  append_toml_line(text, "aim", settings.target_error);
  return text;
}

}  // namespace plume
