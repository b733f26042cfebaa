// Options and logic shared by the commands that solve a problem file.
#pragma once

#include <map>

#include "cli/commands.hpp"
#include "cli/progress_bar.hpp"
#include "cli/standard_output.hpp"
#include "plume/report.hpp"

namespace plume::cli {

class CommandRequest {
 public:
  // Adds the common options to `command`. `count_help` is the help text of -n.
  void add_options(CLI::App& command, const char* count_help);

  static void add_list_option(CLI::App& command, const char* name, std::vector<std::string>& values,
                              const char* type, const char* help);

  // Initialises the ranks, if any, and returns the problem with the command-line overrides applied.
  Problem load_problem();
  // Only the root rank writes files and reports.
  [[nodiscard]] bool is_root_rank() const {
    return options.ranks == nullptr || options.ranks->info.rank == 0;
  }

  // Calls run_command(run_options) with a progress bar.
  template <class Callback>
  auto run_with_progress(Callback run_command) const {
    ProgressBar bar;
    RunOptions run_options = build_run_options(bar);
    return run_command(run_options);
  }

  // Runs `command` (pce or infer) and writes its outputs. Returns nullopt on non-root ranks.
  template <class CommandResult>
  std::optional<CommandResult> run_and_write_outputs(
      const Problem& problem, CommandResult (*command)(const Problem&, const RunOptions&),
      std::unique_ptr<Output<CommandResult>> (*open_writer)(const std::filesystem::path&)) const {
    check_outputs(problem, {outputs.begin(), outputs.end()});
    std::vector<std::unique_ptr<Output<CommandResult>>> writers;
    for (const std::string& output : outputs) {
      if (is_root_rank()) writers.push_back(open_writer(output));
    }
    CommandResult result = run_with_progress(
        [&](const RunOptions& run_options) { return command(problem, run_options); });
    if (!is_root_rank()) return std::nullopt;
    for (const auto& output : writers) output->write_result(problem, result);
    for (const auto& output : writers) output->commit_output();
    discard_checkpoint(result.run.checkpoint_directory);
    if (!is_quiet) write_stdout(describe_result(result));
    return result;
  }

  std::string file;
  std::vector<std::string> outputs, trajectories;
  std::map<std::string, std::optional<std::string>> settings;  // by key in [solver]
  RunOptions options;
  bool is_quiet = false;

 private:
  RunOptions build_run_options(ProgressBar& bar) const;

  std::string precision_ = "double", layout_ = "auto", checkpoint_;
  std::vector<std::string> changes_;
};

// Returns the entries of `options` that have a value.
std::map<std::string, std::string> collect_specified_options(
    const std::map<std::string, std::optional<std::string>>& options);

// Prints `message` and returns `incomplete`, or returns `success` if `message` is empty.
ExitStatus report_failures(const std::string& message);

}  // namespace plume::cli
