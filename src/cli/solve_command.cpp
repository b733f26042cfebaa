#include <fmt/format.h>

#include "cli/request.hpp"

namespace plume::cli {
namespace {

struct SolveRequest : CommandRequest {
  std::string table;
};

ExitStatus run_solve(SolveRequest& request) {
  const Problem problem = request.load_problem();
  if (request.settings.at("realisations") && !request.table.empty()) {
    throw InputError("--table defines one realisation per row, so it cannot be combined with -n");
  }
  std::vector<std::string> files = request.outputs;
  files.insert(files.end(), request.trajectories.begin(), request.trajectories.end());
  check_outputs(problem, {files.begin(), files.end()}, request.table);
  std::vector<std::unique_ptr<Sink>> sinks;
  if (request.is_root_rank()) {
    for (const std::string& file : request.outputs) sinks.push_back(open_output(file));
    for (const std::string& file : request.trajectories) sinks.push_back(open_trajectories(file));
  }

  const Result result = request.run_with_progress([&](RunOptions& options) {
    options.sweep_table = request.table;
    for (const auto& sink : sinks) options.sinks.push_back(sink.get());
    return solve(problem, options);
  });
  if (!request.is_root_rank()) return success;
  if (!request.is_quiet) write_stdout(describe_result(result));
  if (request.options.should_score)
    write_stdout(fmt::format("{}{}", request.is_quiet ? "" : "\n",
                             describe_scores("scores", result.scores, result.reference_name)));
  return report_failures(describe_failures(result));
}

}  // namespace

void add_solve_command(CLI::App& program, ExitStatus& status) {
  const auto request = std::make_shared<SolveRequest>();
  CLI::App& command =
      *program.add_subcommand("solve", "Solve a problem file as an ensemble of realisations");
  request->add_options(command, "The size of the ensemble");
  CommandRequest::add_list_option(command, "--trajectories", request->trajectories, "FILE",
                                  "Every realisation, as .csv or .npy");
  command
      .add_option("--table", request->table,
                  "A sweep: a row of parameters and initial values for each member")
      ->type_name("FILE");
  command.callback([request, &status] { status = run_solve(*request); });
}

}  // namespace plume::cli
