#include "device/cpu/compiler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <sstream>

#include "core/files.hpp"
#include "core/pending_file.hpp"
#include "core/text.hpp"
#include "device/compile_cache.hpp"
#include "plume/error.hpp"

namespace plume {
namespace {

namespace fs = std::filesystem;

bool is_executable(const fs::path& file) {
  std::error_code ignored_error;
  return fs::is_regular_file(file, ignored_error) && access(file.c_str(), X_OK) == 0;
}

fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_executable(name) ? name : "";
  const char* path = std::getenv("PATH");
  std::istringstream directories(path == nullptr ? "" : path);
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (!directory.empty() && is_executable(fs::path(directory) / name))
      return fs::path(directory) / name;
  }
  return {};
}

// Runs `command` without a shell, with its output in `log_file`. Returns whether it exited with 0.
bool run_command(std::vector<std::string> command, const fs::path& log_file) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_file.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  // The caller may block SIGINT to handle it in a thread. The compiler must still receive it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t empty_mask;
  sigemptyset(&empty_mask);
  posix_spawnattr_setsigmask(&attributes, &empty_mask);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child_pid = 0;
  const int error = posix_spawn(&child_pid, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw InputError(fmt::format("cannot run the compiler {}: {}", quote_text(command[0]),
                                 std::generic_category().message(error)));
  }
  int status = 0;
  while (waitpid(child_pid, &status, 0) < 0) {
    if (errno != EINTR) return false;
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

}  // namespace

HostCompiler::HostCompiler() {
  const char* configured_name = std::getenv("PLUME_CXX");
  if (configured_name != nullptr && *configured_name != '\0') {
    program_path_ = find_program(configured_name);
    if (program_path_.empty()) {
      throw InputError(
          fmt::format("no C++ compiler: PLUME_CXX names {}, which is not an executable",
                      quote_text(configured_name)));
    }
  }
  for (const char* name : {"g++", "c++", "clang++"}) {
    if (program_path_.empty()) program_path_ = find_program(name);
  }
  if (program_path_.empty()) {
    throw InputError(
        "no C++ compiler is on the PATH, and Plume requires one to compile equations "
        "for the CPU; install g++ (sudo apt-get install g++) or set PLUME_CXX");
  }
}

fs::path HostCompiler::build_library(const std::string& source,
                                     const std::vector<std::string>& options) const {
  // The size and modification time identify the compiler version without running it.
  const std::string key = fmt::format("{} {} {}\n{}\n{}", fs::canonical(program_path_).string(),
                                      fs::file_size(program_path_),
                                      fs::last_write_time(program_path_).time_since_epoch().count(),
                                      fmt::join(options, " "), source);
  const CacheEntry entry = get_cached_binary(key, [&](const fs::path& output) {
    PendingFile input(output.parent_path() / "source");
    const PendingFile log_file(output.parent_path() / "log");
    input.append_bytes(source);
    std::vector<std::string> command = {
        program_path_, "-std=c++20", "-shared", "-fPIC", "-pipe",
        "-o",          output,       "-x",      "c++",   input.get_temporary_path(),
        "-x",          "none"};
    command.insert(command.end(), options.begin(), options.end());
    if (!run_command(command, log_file.get_temporary_path())) {
      throw Error(
          fmt::format("the compiler {} failed; Plume requires g++ 12, clang++ 14 or later\n{}",
                      quote_text(program_path_.string()),
                      read_file(log_file.get_temporary_path()).value_or("").substr(0, 2000)));
    }
  });
  return entry.path;
}

}  // namespace plume
