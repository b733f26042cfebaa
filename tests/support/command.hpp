// Fixture that runs the plume executable as a subprocess in a temporary working directory.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <span>
#include <sstream>

#include "support/ensemble.hpp"

namespace plume::test {

struct CommandResult {
  int exit_status;
  std::string standard_output, standard_error;
};

class Command : public ::testing::Test {
 protected:
  // Runs `command_line` in bash, with $plume set to the executable's path and $examples to the
  // examples directory.
  [[nodiscard]] CommandResult run_shell(const std::string& command_line) const {
    const TemporaryDirectory log_directory;
    const pid_t child_pid = fork();
    if (child_pid == 0) {
      setenv("plume", PLUME_COMMAND, 1);
      setenv("examples", (get_source_root() / "examples").c_str(), 1);
      if (chdir((directory_ / "").c_str()) == 0 &&
          std::freopen((log_directory / "out").c_str(), "w", stdout) != nullptr &&
          std::freopen((log_directory / "error").c_str(), "w", stderr) != nullptr) {
        execl("/bin/bash", "bash", "-c", command_line.c_str(), nullptr);
      }
      _exit(127);
    }
    int wait_status = 0;
    waitpid(child_pid, &wait_status, 0);
    return {WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status),
            log_directory.read_text("out"), log_directory.read_text("error")};
  }

  [[nodiscard]] CommandResult run_plume(const std::string& arguments) const {
    return run_shell("\"$plume\" " + arguments);
  }

  // Returns the fields of a CSV file as [row][column]. Quoted fields are not supported.
  [[nodiscard]] std::vector<std::vector<std::string>> read_csv(const std::string& file_name) const {
    std::vector<std::vector<std::string>> rows;
    std::istringstream lines(directory_.read_text(file_name));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream fields(line + ',');
      rows.emplace_back();
      for (std::string field; std::getline(fields, field, ',');) rows.back().push_back(field);
    }
    return rows;
  }

  TemporaryDirectory directory_;
};

}  // namespace plume::test
