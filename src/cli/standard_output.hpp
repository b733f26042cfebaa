#pragma once

#include <cerrno>
#include <cstdio>
#include <string_view>
#include <system_error>

#include "plume/error.hpp"

namespace plume::cli {

// Writes and flushes `text`. Throws Error if that fails. Commands write to stdout only through this
// function, since a failure to flush at exit would not change the exit status.
inline void write_stdout(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw Error("cannot write to standard output: " + std::generic_category().message(errno));
}

}  // namespace plume::cli
