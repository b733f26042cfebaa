#include "cli/request.hpp"

namespace plume::cli {
namespace {

struct InferRequest : CommandRequest {
  std::map<std::string, std::optional<std::string>> infer_settings;  // by key in [infer]
};

ExitStatus run_infer(InferRequest& request) {
  Problem problem = request.load_problem();
  if (request.options.should_score) throw InputError("--score is supported only by solve and pce");
  problem.infer.apply_overrides(collect_specified_options(request.infer_settings));
  const std::optional<InferResult> result =
      request.run_and_write_outputs(problem, infer, open_infer_output);
  return result ? report_failures(describe_failures(*result)) : success;
}

}  // namespace

void add_infer_command(CLI::App& program, ExitStatus& status) {
  const auto request = std::make_shared<InferRequest>();
  CLI::App& command =
      *program.add_subcommand("infer", "Sample the posterior of the parameters, given data");
  request->add_options(command, "The number of predictive trajectories");
  const auto add_setting = [&](const std::string& key, const char* type, const char* help) {
    command.add_option("--" + key, request->infer_settings[key], help)->type_name(type);
  };
  add_setting("chains", "COUNT", "Default: 64");
  add_setting(
      "draws", "COUNT",
      "Draws per chain, in one run; default: 1000, with thinning increased until convergence");
  add_setting("sampler", "NAME", "metropolis, tempering, langevin or hamiltonian");
  command.callback([request, &status] { status = run_infer(*request); });
}

}  // namespace plume::cli
