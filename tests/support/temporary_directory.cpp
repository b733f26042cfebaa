#include "support/temporary_directory.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "core/files.hpp"

namespace plume::test {

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = std::filesystem::temp_directory_path() / "plume-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr)
    throw std::runtime_error("cannot create the temporary directory " + pattern);
  path_ = pattern;
}

std::filesystem::path TemporaryDirectory::write_file(const std::string& name,
                                                     const std::string& text) const {
  std::ofstream(path_ / name, std::ios::binary) << text;
  return path_ / name;
}

std::string TemporaryDirectory::read_text(const std::string& name) const {
  return read_file(path_ / name).value_or("(no such file)");
}

std::vector<std::string> TemporaryDirectory::list_files() const {
  std::vector<std::string> file_names;
  for (const auto& entry : std::filesystem::directory_iterator(path_))
    file_names.push_back(entry.path().filename());
  std::ranges::sort(file_names);
  return file_names;
}

}  // namespace plume::test
