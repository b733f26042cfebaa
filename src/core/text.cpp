#include "core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <numeric>

#include "plume/error.hpp"

namespace plume {
namespace {

// Insertions, deletions, substitutions and adjacent transpositions each cost 1.
std::size_t compute_edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> second_previous_row(b.size() + 1);
  std::vector<std::size_t> previous_row(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    second_previous_row.swap(previous_row);
    previous_row.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous_row[j] + 1, row[j - 1] + 1,
                         previous_row[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], second_previous_row[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

void throw_input_error(const SourceLocation& location, std::string_view message) {
  if (location.line > 0) {
    throw InputError(
        fmt::format("{}:{}:{}: {}", location.source, location.line, location.column, message));
  }
  if (location.source.empty()) throw InputError(std::string(message));
  throw InputError(fmt::format("{}: {}", location.source, message));
}

SourceLocation compute_source_location(const Formula& formula, std::size_t offset) {
  SourceLocation location = formula.location;
  if (location.line == 0) return location;
  for (const char c : std::string_view(formula.text).substr(0, offset)) {
    if (c == '\n') {
      ++location.line;
      location.column = 1;
    } else if ((c & 0xC0) != 0x80) {
      ++location.column;
    }
  }
  return location;
}

std::string quote_text(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 200);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string sanitised_text(text.substr(0, length));
  std::ranges::replace_if(
      sanitised_text, [](unsigned char c) { return c < ' ' || c == 0x7F; }, ' ');
  return fmt::format("'{}{}'", sanitised_text, length < text.size() ? "..." : "");
}

std::string format_suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  if (name.size() > 200) return {};
  const std::string* nearest_candidate = nullptr;
  std::size_t min_distance = name.size() / 3 + 1;
  for (const std::string& candidate : candidates) {
    const std::size_t distance =
        compute_edit_distance(normalise_keyword(name), normalise_keyword(candidate));
    if (distance < min_distance) {
      min_distance = distance;
      nearest_candidate = &candidate;
    }
  }
  return nearest_candidate == nullptr
             ? ""
             : fmt::format("; did you mean {}?", quote_text(*nearest_candidate));
}

std::string format_suggestion_or_list(std::string_view name,
                                      const std::vector<std::string>& candidates) {
  std::string hint = format_suggestion(name, candidates);
  if (!hint.empty() || candidates.empty()) return hint;
  const auto listed_candidates =
      std::span(candidates).first(std::min<std::size_t>(candidates.size(), 20));
  return fmt::format("; the choices are {}{}", fmt::join(listed_candidates, ", "),
                     listed_candidates.size() < candidates.size() ? ", ..." : "");
}

std::optional<std::size_t> find_name(const std::vector<std::string>& names, std::string_view name) {
  if (const auto exact_match = std::ranges::find(names, name); exact_match != names.end())
    return exact_match - names.begin();
  std::optional<std::size_t> match_index;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (normalise_keyword(names[i]) != normalise_keyword(name)) continue;
    if (match_index && names[*match_index] != names[i]) return std::nullopt;
    match_index = i;
  }
  return match_index;
}

std::string normalise_keyword(std::string_view text) {
  std::string normalised_text(trim_whitespace(text));
  for (char& c : normalised_text) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (c == '-' || c == ' ') c = '_';
  }
  return normalised_text;
}

std::string_view trim_whitespace(std::string_view text) {
  const std::size_t first_index = text.find_first_not_of(" \t\r\n");
  if (first_index == std::string_view::npos) return {};
  return text.substr(first_index, text.find_last_not_of(" \t\r\n") - first_index + 1);
}

std::optional<double> parse_number(std::string_view text) {
  text = trim_whitespace(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace plume
