#include "device/kernel_text.hpp"

#include <algorithm>
#include <set>

#include "plume/error.hpp"

namespace plume {
namespace {

void append_expanded_source(std::string_view source, std::set<std::string_view>& included_paths,
                            std::string& expanded_source) {
  constexpr std::string_view include_prefix = "#include \"";
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (line.starts_with(include_prefix)) {
      const auto path = line.substr(include_prefix.size(), line.rfind('"') - include_prefix.size());
      const auto files = get_kernel_files();
      const auto file = std::ranges::find(files, path, &EmbeddedFile::path);
      if (file == files.end()) throw Error("unknown kernel header " + std::string(path));
      if (included_paths.insert(path).second)
        append_expanded_source(file->text, included_paths, expanded_source);
    } else if (line != "#pragma once") {
      expanded_source.append(line).push_back('\n');
    }
  }
}

}  // namespace

std::string expand_includes(std::string_view source) {
  std::set<std::string_view> included_paths;
  std::string expanded_source;
  append_expanded_source(source, included_paths, expanded_source);
  return expanded_source;
}

}  // namespace plume
