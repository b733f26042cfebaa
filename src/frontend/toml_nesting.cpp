#include "frontend/toml_nesting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace plume {
namespace {

// The index of the last character of the string that starts at `start`.
std::size_t find_string_end(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string triple_quote(3, quote);
  const bool is_multiline = text.substr(start).starts_with(triple_quote);
  for (std::size_t index = start + (is_multiline ? 3 : 1); index < text.size(); ++index) {
    if (quote == '"' && text[index] == '\\') {
      ++index;
    } else if (!is_multiline && (text[index] == quote || text[index] == '\n')) {
      return index;
    } else if (is_multiline && text.substr(index).starts_with(triple_quote)) {
      // The contents may end in one or two quotes.
      return std::min({text.find_first_not_of(quote, index), index + 5, text.size()}) - 1;
    }
  }
  return text.size();
}

}  // namespace

void check_toml_nesting(std::string_view text, const std::string& source) {
  std::vector<std::int64_t> open_depths = {0};  // the depth inside each open bracket or brace
  std::int64_t depth = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char c = text[index];
    if (c == '"' || c == '\'') index = find_string_end(text, index);
    if (c == '#') index = std::min(text.find('\n', index), text.size()) - 1;
    if (c == '.') ++depth;
    if (c == '[' || c == '{') open_depths.push_back(++depth);
    if ((c == ']' || c == '}') && open_depths.size() > 1) open_depths.pop_back();
    if (c == ']' || c == '}' || c == ',' || c == '\n') depth = open_depths.back();
    if (depth > limits::max_nesting_depth)
      throw_input_error(
          compute_source_location({std::string(text), {source, 1, 1}}, index),
          fmt::format("dotted keys, lists and tables exceed the maximum nesting depth of {}",
                      limits::max_nesting_depth));
  }
}

}  // namespace plume
