#include "solver/solve_plan.hpp"

namespace plume {

SolvePlan::SolvePlan(Device& device, Mesh mesh, std::span<const double> times)
    : mesh_(mesh.get_tolerance() > 0 ? mesh.split_at_times(times) : std::move(mesh)) {
  // Kernels read the first Segment and the first StepRun even if the mesh has no steps.
  segments_ = {device,
               mesh_.get_step_count() > 0 ? mesh_.get_segments() : std::vector<kernel::Segment>(1)};
  runs_ = {device, mesh_.get_step_count() > 0 ? mesh_.get_runs() : std::vector<kernel::StepRun>(1)};
  std::vector<kernel::SavePoint> saves = mesh_.locate_times(times);
  saves.push_back({0, 0, kernel::unreachable_step});
  saves_ = {device, saves};
}

kernel::MeshArguments SolvePlan::get_mesh_arguments() const {
  return {.segments = segments_.get_device_data(),
          .saves = saves_.get_device_data(),
          .segment_count = static_cast<int>(mesh_.get_segments().size()),
          .save_count = static_cast<int>(get_save_count()),
          .start = mesh_.get_time_after(0),
          .runs = runs_.get_device_data(),
          .run_count = static_cast<int>(runs_.size()),
          .tolerance = mesh_.get_tolerance()};
}

}  // namespace plume
