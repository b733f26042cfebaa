// Reading complete files, and checking their paths.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace plume {

// Returns the description of the current value of errno.
std::string get_errno_message();

// Returns nullopt if `file` cannot be opened.
std::optional<std::string> read_file(const std::filesystem::path& file);

// Returns the extension in lower case, with its dot.
std::string get_extension(const std::filesystem::path& file);

// Reads a user-supplied file. Throws InputError if it is unreadable or exceeds `max_bytes`.
std::string read_input_file(const std::filesystem::path& file, std::int64_t max_bytes);

// Throws InputError if a path in `outputs` is a duplicate or is also in `inputs`.
void check_distinct_paths(const std::vector<std::filesystem::path>& inputs,
                          const std::vector<std::filesystem::path>& outputs);

}  // namespace plume
