// Process shutdown on a signal, an error or success, for a single process or an MPI rank.
#pragma once

#include <filesystem>

#include "cli/commands.hpp"
#include "plume/ranks.hpp"

namespace plume::cli {

// Starts a thread that waits for SIGINT, SIGTERM and SIGHUP and removes incomplete files before
// termination. Call before starting any other thread, because threads inherit the signal mask.
void start_signal_thread();

// Returns null unless a launcher started several processes.
Ranks* initialise_ranks();

// If `directory` holds a checkpoint when the run terminates early, a --resume hint is printed.
void register_checkpoint(const std::filesystem::path& directory);

[[noreturn]] void exit_with_error(const char* message, ExitStatus status);
void finalise_ranks();

}  // namespace plume::cli
