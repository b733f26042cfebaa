#pragma once

#include <optional>

namespace plume {

// The number of processes that mpirun or srun started, or nullopt without a launcher.
std::optional<int> get_launched_process_count();

}  // namespace plume
