#include "ensemble/member_meshes.hpp"

#include "methods/method_selection.hpp"

namespace plume {

std::optional<MemberMesh> generate_member_mesh(const Model& model, const PreparedMethod& method,
                                               std::vector<Lanes> inputs) {
  const SolverConfiguration& configuration = method.pilot.configuration;
  const ResolvedSettings settings = method.settings.fix_method(method.settings.method);
  try {
    ProblemAnalysis analysis =
        analyse_problem(model, settings, std::move(inputs),
                        std::max<std::int64_t>(100'000, 2 * configuration.mesh.get_step_count()));
    if (!analysis.all_lanes_valid) return std::nullopt;
    // The draws shift state-dependent jumps slightly, so use the finest level's error limit.
    SolverConfiguration member_configuration{
        analysis.mesh.make_refined(configuration.refinement_factor),
        configuration.noise_parameters};
    member_configuration.noise_parameters.floors = std::move(analysis.scale_floors);
    return MemberMesh{member_configuration.mesh,
                      refine_noise_parameters(model, member_configuration, /*refinement_factor=*/1,
                                              /*is_finest_mesh=*/true)};
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace plume
