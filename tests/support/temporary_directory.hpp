#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace plume::test {

// An initially empty directory that the destructor removes recursively.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::filesystem::path write_file(const std::string& name, const std::string& text) const;
  // Returns "(no such file)" if the file `name` cannot be read.
  [[nodiscard]] std::string read_text(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> list_files() const;

 private:
  std::filesystem::path path_;
};

}  // namespace plume::test
