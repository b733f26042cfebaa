// Executes the Python package's plot script, which is embedded in the executable.
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "cli/commands.hpp"
#include "core/text.hpp"
#include "device/kernel_text.hpp"

namespace plume::cli {

std::span<const EmbeddedFile> get_plot_files();

void exec_plot_script(std::span<char*> arguments) {
  const char* configured_python = std::getenv("PLUME_PYTHON");
  std::string python =
      configured_python != nullptr && *configured_python != '\0' ? configured_python : "python3";
  std::string option = "-c";
  // With -c, Python would import modules from the working directory first.
  std::string script =
      fmt::format("import sys\nsys.path = [entry for entry in sys.path if entry]\n{}",
                  get_plot_files().front().text);
  std::vector<char*> argv = {python.data(), option.data(), script.data()};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  argv.push_back(nullptr);
  sigset_t empty_set;
  sigemptyset(&empty_set);
  pthread_sigmask(SIG_SETMASK, &empty_set, nullptr);
  execvp(argv[0], argv.data());
  throw InputError(
      fmt::format("plot requires Python, but {} cannot be executed: {}; install python3, or set "
                  "PLUME_PYTHON",
                  quote_text(python), std::generic_category().message(errno)));
}

}  // namespace plume::cli
