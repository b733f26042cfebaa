#pragma once

#include <string>
#include <string_view>

namespace plume {

// Throws InputError if the dots, brackets and braces of one table header or one entry nest deeper
// than limits::max_nesting_depth. toml++ recurses once for each level, and does not limit dotted
// keys.
void check_toml_nesting(std::string_view text, const std::string& source);

}  // namespace plume
