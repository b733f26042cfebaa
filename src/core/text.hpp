// String utilities for parsing and for error messages.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plume/problem.hpp"

namespace plume {

// Throws InputError, as "file:line:column: message".
[[noreturn]] void throw_input_error(const SourceLocation& location, std::string_view message);

// Returns the source location of the byte at `offset` in formula.text.
SourceLocation compute_source_location(const Formula& formula, std::size_t offset);

// Returns `text` in quotes, truncated to 200 bytes, with control characters replaced by spaces.
std::string quote_text(std::string_view text);

// Returns "; did you mean 'x'?" for the candidate nearest to `name`, or "" if none is similar.
std::string format_suggestion(std::string_view name, const std::vector<std::string>& candidates);

// Returns format_suggestion() or, if that is empty, a list of the first 20 `candidates`.
std::string format_suggestion_or_list(std::string_view name,
                                      const std::vector<std::string>& candidates);

// Returns the index of `name` in `names`: an exact match, or else a unique match after
// normalise_keyword().
std::optional<std::size_t> find_name(const std::vector<std::string>& names, std::string_view name);

// Lower case with '_' for '-' and ' ': keywords are compared in this form.
std::string normalise_keyword(std::string_view text);

std::string_view trim_whitespace(std::string_view text);

// Returns nullopt unless all of `text`, apart from surrounding whitespace, is a number.
std::optional<double> parse_number(std::string_view text);

}  // namespace plume
