// Each add_* function registers a subcommand, whose callback sets the `status` parameter, if any.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <span>

#include "plume/solve.hpp"

namespace plume::cli {

enum ExitStatus : std::uint8_t { success = 0, run_failed = 1, input_error = 2, incomplete = 3 };

void add_solve_command(CLI::App& program, ExitStatus& status);
void add_pce_command(CLI::App& program, ExitStatus& status);
void add_infer_command(CLI::App& program, ExitStatus& status);
void add_evaluate_command(CLI::App& program);
void add_bench_command(CLI::App& program);

// Replaces this process with the Python plot script. Throws InputError if exec fails.
[[noreturn]] void exec_plot_script(std::span<char*> arguments);

}  // namespace plume::cli
