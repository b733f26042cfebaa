#include <fmt/format.h>

#include "core/setting_text.hpp"
#include "core/settings.hpp"

namespace plume {
namespace {

const std::pair<const char*, std::optional<std::int64_t> InferSettings::*> integer_fields[] = {
    {"chains", &InferSettings::chain_count},
    {"draws", &InferSettings::draw_count},
    {"thin", &InferSettings::thinning_interval},
    {"limit", &InferSettings::max_iterations},
    {"population", &InferSettings::population_size},
    {"temperatures", &InferSettings::temperature_count}};

}  // namespace

std::string_view to_string(SamplerKind sampler) {
  constexpr std::string_view names[] = {"metropolis", "tempering", "langevin", "hamiltonian"};
  return names[static_cast<int>(sampler)];
}

void check_ranges(const InferSettings& settings) {
  check_range("chains", settings.chain_count, 1, 1'000'000);
  check_range("draws", settings.draw_count, 4, 10'000'000);
  check_range("thin", settings.thinning_interval, 1, 100'000);
  check_range("limit", settings.max_iterations, 4, 1'000'000'000);
  check_range("population", settings.population_size, 256, 1'000'000);
  check_range("temperatures", settings.temperature_count, 2, 64);
}

void InferSettings::set_value(std::string_view key, std::string_view value) {
  const std::string normalised_key = normalise_keyword(key);
  InferSettings updated_settings = *this;
  std::vector<std::string> known_keys = {"sampler", "alpha", "length_scale"};
  for (const auto& [name, field] : integer_fields) {
    if (normalised_key == known_keys.emplace_back(name))
      updated_settings.*field = parse_integer_setting(normalised_key, value);
  }
  if (normalised_key == "sampler") {
    updated_settings.sampler =
        normalise_keyword(value) == "auto"
            ? SamplerKind::metropolis
            : parse_choice(normalised_key, value,
                           {SamplerKind::metropolis, SamplerKind::tempering, SamplerKind::langevin,
                            SamplerKind::hamiltonian});
  } else if (std::find(known_keys.begin() + 3, known_keys.end(), normalised_key) ==
             known_keys.end()) {
    throw InputError(fmt::format("unknown key {} in [infer]{}", quote_text(key),
                                 format_suggestion_or_list(key, known_keys)));
  }
  check_ranges(updated_settings);
  *this = updated_settings;
}

void InferSettings::apply_overrides(const std::map<std::string, std::string>& values) {
  for (const auto& [key, value] : values) set_value(key, value);
  if (values.contains("sampler") && sampler != SamplerKind::tempering) temperature_count.reset();
}

std::string to_toml(const InferSettings& settings) {
  std::string text = fmt::format("sampler = \"{}\"\n", to_string(settings.sampler));
  for (const auto& [name, field] : integer_fields) append_toml_line(text, name, settings.*field);
  return text;
}

}  // namespace plume
