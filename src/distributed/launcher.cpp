#include "distributed/launcher.hpp"

#include <fmt/format.h>

#include <climits>
#include <cstdlib>

#include "core/shared_library.hpp"
#include "core/text.hpp"
#include "plume/error.hpp"
#include "plume/ranks.hpp"

namespace plume {
namespace {

std::optional<double> read_environment_number(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? std::nullopt : parse_number(value);
}

int get_process_count() {
  return read_environment_number("PLUME_MPI") == 0 ? 1 : get_launched_process_count().value_or(1);
}

LaunchedRanks* initialise_ranks() {
  if (get_process_count() < 2) return nullptr;
  const auto make_input_error = [](std::string_view cause) {
    return InputError(
        fmt::format("a launcher started {} processes, but {}; PLUME_MPI=0 runs them independently",
                    get_process_count(), cause));
  };
  LaunchedRanks* ranks = nullptr;
  try {
    ranks = SharedLibrary::load_module("mpi").get_symbol<LaunchedRanks*()>("plume_join_mpi")();
  } catch (const Error& error) {
    throw make_input_error(fmt::format("there is no MPI support: {}", error.what()));
  }
  if (ranks->info.rank_count == 1)
    throw make_input_error(
        "MPI_COMM_WORLD has size 1: use this MPI library's mpirun, or srun --mpi=pmix");
  return ranks;
}

}  // namespace

// Reads environment variables, because initialising MPI takes about 0.5 s.
std::optional<int> get_launched_process_count() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto process_count = read_environment_number(variable);
        process_count && *process_count >= 1 && *process_count <= INT_MAX)
      return static_cast<int>(*process_count);
  }
  return std::nullopt;
}

LaunchedRanks* launched_ranks() {
  static LaunchedRanks* const ranks = initialise_ranks();
  return ranks;
}

}  // namespace plume
