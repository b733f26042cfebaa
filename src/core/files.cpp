#include "core/files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <utility>

#include "core/text.hpp"
#include "plume/error.hpp"

namespace plume {

namespace fs = std::filesystem;

std::string get_errno_message() { return std::generic_category().message(errno); }

std::optional<std::string> read_file(const fs::path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) return std::nullopt;
  std::ostringstream contents;
  contents << stream.rdbuf();
  return std::move(contents).str();
}

std::string get_extension(const fs::path& file) {
  return normalise_keyword(file.extension().string());
}

std::string read_input_file(const fs::path& file, std::int64_t max_bytes) {
  std::ifstream stream(file, std::ios::binary);
  std::string contents;
  std::array<char, 1 << 16> buffer{};
  std::error_code ignored_error;
  bool is_too_large =
      fs::is_regular_file(file, ignored_error) && std::cmp_greater(fs::file_size(file), max_bytes);
  while (stream && !is_too_large) {
    stream.read(buffer.data(), buffer.size());
    contents.append(buffer.data(), stream.gcount());
    is_too_large = std::ssize(contents) > max_bytes;
  }
  if (is_too_large || !stream.eof()) {
    throw InputError(fmt::format("cannot read {}: {}", quote_text(file.string()),
                                 is_too_large
                                     ? fmt::format("its size exceeds {} MB", max_bytes >> 20)
                                     : get_errno_message()));
  }
  return contents;
}

void check_distinct_paths(const std::vector<fs::path>& inputs,
                          const std::vector<fs::path>& outputs) {
  std::vector<fs::path> seen_paths;
  const auto insert_path = [&](const fs::path& file) {
    std::error_code ignored_error;
    const fs::path canonical_path =
        fs::weakly_canonical(fs::absolute(file, ignored_error), ignored_error);
    seen_paths.push_back(canonical_path);
    return canonical_path.empty() || std::ranges::count(seen_paths, canonical_path) == 1;
  };
  for (const fs::path& input : inputs) insert_path(input);
  for (const fs::path& file : outputs) {
    if (!insert_path(file))
      throw InputError(fmt::format("cannot write {}: the run also reads or writes that file",
                                   quote_text(file.string())));
  }
}

}  // namespace plume
