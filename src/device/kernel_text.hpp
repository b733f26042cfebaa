// The text of kernels/, which is embedded in the library.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace plume {

struct EmbeddedFile {
  std::string_view path, text;
};

// Defined in a file that the build generates.
std::span<const EmbeddedFile> get_kernel_files();

// Returns `source` with each included kernel header expanded inline, so that it compiles without
// files.
std::string expand_includes(std::string_view source);

}  // namespace plume
