// The system's C++ compiler, which builds kernels for the CPU.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace plume {

class HostCompiler {
 public:
  // Uses $PLUME_CXX, or else the first of g++, c++ and clang++ on the PATH. Throws InputError.
  HostCompiler();

  [[nodiscard]] const std::filesystem::path& get_program_path() const { return program_path_; }

  // Returns the path of the cached shared library for `source`, compiling it on a miss. `options`
  // follow the source file on the command line.
  [[nodiscard]] std::filesystem::path build_library(const std::string& source,
                                                    const std::vector<std::string>& options) const;

 private:
  std::filesystem::path program_path_;
};

}  // namespace plume
