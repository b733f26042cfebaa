#include <fmt/format.h>

#include "cli/request.hpp"

namespace plume::cli {
namespace {

struct PceRequest : CommandRequest {
  std::map<std::string, std::optional<std::string>> pce_settings;  // by key in [pce]
};

ExitStatus run_pce(PceRequest& request) {
  Problem problem = request.load_problem();
  problem.pce.apply_overrides(collect_specified_options(request.pce_settings));
  const std::optional<PceResult> root_result =
      request.run_and_write_outputs(problem, pce, open_pce_output);
  if (!root_result) return success;
  const PceResult& result = *root_result;
  if (request.options.should_score) {
    write_stdout(fmt::format(
        "{}{}\n{}", request.is_quiet ? "" : "\n",
        describe_scores("the Monte Carlo ensemble", result.monte_carlo_scores,
                        result.run.reference_name),
        describe_scores("the expansion", result.run.scores, result.run.reference_name)));
  }
  return report_failures(describe_failures(result));
}

}  // namespace

void add_pce_command(CLI::App& program, ExitStatus& status) {
  const auto request = std::make_shared<PceRequest>();
  CLI::App& command = *program.add_subcommand(
      "pce", "Expand a problem in its uncertain inputs: moments, Sobol indices, a surrogate");
  request->add_options(command, "The size of the Monte Carlo ensemble, if one is required");
  command
      .add_option("--degree", request->pce_settings["degree"],
                  "Default: increased until the error is at most pce.aim")
      ->type_name("COUNT");
  command
      .add_option("--rule", request->pce_settings["rule"],
                  "auto, tensor, sparse, sampling, importance or least-squares")
      ->type_name("NAME");
  command.add_option("--surrogate", request->pce_settings["surrogate"], "polynomial or gp")
      ->type_name("NAME");
  command.callback([request, &status] { status = run_pce(*request); });
}

}  // namespace plume::cli
