#include <fmt/format.h>

#include <sstream>

#include "cli/shutdown.hpp"
#include "cli/standard_output.hpp"
#include "core/text.hpp"

namespace plume::cli {
namespace {

void print_devices() {
  for (const DeviceReport& device : get_device_reports()) {
    write_stdout(fmt::format("{:<8}{:<13}{}\n", device.name,
                             device.is_usable ? "ready" : "unavailable", device.detail));
  }
}

int run_program(int argc, char** argv) {
  if (argc > 1 && argv[1] == std::string_view("plot")) exec_plot_script({argv + 2, argv + argc});
  CLI::App program("Solves differential equations as ensembles whose spread shows the error.",
                   "plume");
  program.set_version_flag("--version", fmt::format("plume {}", get_version()));
  ExitStatus status = success;
  add_solve_command(program, status);
  add_pce_command(program, status);
  add_infer_command(program, status);
  add_evaluate_command(program);
  program.add_subcommand("plot", "Plot a result");
  add_bench_command(program);
  program.add_subcommand("devices", "List devices and their availability")->callback(print_devices);
  program.require_subcommand(1);
  if (argc > 1 && argv[1][0] != '-') {
    const std::vector<std::string> commands = {"solve", "pce",   "infer",  "evaluate",
                                               "plot",  "bench", "devices"};
    if (std::ranges::count(commands, argv[1]) == 0) {
      throw InputError(fmt::format("unknown command {}{}", quote_text(argv[1]),
                                   format_suggestion_or_list(argv[1], commands)));
    }
  }
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& exit_request) {
    std::ostringstream text;
    const int exit_status = program.exit(exit_request, text);
    write_stdout(text.view());
    return exit_status;
  } catch (const CLI::ParseError& error) {
    throw InputError(fmt::format("{}; see plume --help", error.what()));
  }
  return status;
}

}  // namespace

}  // namespace plume::cli

int main(int argc, char** argv) {
  namespace cli = plume::cli;
  try {
    cli::start_signal_thread();
    const int status = cli::run_program(argc, argv);
    cli::finalise_ranks();
    return status;
  } catch (const plume::InputError& error) {
    cli::exit_with_error(error.what(), cli::input_error);
  } catch (const std::bad_alloc&) {
    cli::exit_with_error("out of memory", cli::run_failed);
  } catch (const std::exception& error) {
    cli::exit_with_error(error.what(), cli::run_failed);
  }
}
