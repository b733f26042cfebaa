#include "cli/shutdown.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "core/text.hpp"

namespace plume::cli {
namespace {

std::atomic<LaunchedRanks*> ranks;
std::atomic<const std::filesystem::path*> checkpoint_directory;

bool is_non_root_rank() { return ranks != nullptr && ranks.load()->info.rank > 0; }

void print_resume_hint() {
  std::error_code ignored_error;
  if (checkpoint_directory != nullptr &&
      std::filesystem::exists(*checkpoint_directory / "run", ignored_error))
    std::fprintf(stderr, "plume: the same command with --resume continues from %s\n",
                 quote_text(checkpoint_directory.load()->string()).c_str());
}

}  // namespace

void start_signal_thread() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(signal_number, nullptr, &action);
    // Skip signals that the parent process set to SIG_IGN, as nohup does.
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal_number);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // the write then fails, and is reported
  std::thread([signals] {
    int signal_number = 0;
    if (sigwait(&signals, &signal_number) != 0) return;
    discard_unfinished_files();
    if (ranks != nullptr && !is_non_root_rank())
      std::fputs(
          "plume: no result: the launcher terminated the job after a rank failure or a signal\n",
          stderr);
    print_resume_hint();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(signal_number);
  }).detach();
}

Ranks* initialise_ranks() { return ranks = launched_ranks(); }

void register_checkpoint(const std::filesystem::path& directory) {
  // Never freed, because the signal thread may read it after main() returns.
  if (!directory.empty()) checkpoint_directory = new std::filesystem::path(directory);
}

void exit_with_error(const char* message, ExitStatus status) {
  if (is_non_root_rank()) {
    // Delay, so that the root rank can report the same error and abort the job first.
    std::this_thread::sleep_for(std::chrono::seconds(3));
    char host[256] = {};
    gethostname(host, sizeof host - 1);
    std::fprintf(stderr, "plume: rank %d, on %s: %s\n", ranks.load()->info.rank, host, message);
  } else {
    std::fprintf(stderr, "plume: %s\n", message);
    if (status == run_failed) print_resume_hint();
  }
  if (LaunchedRanks* const active_ranks = ranks.exchange(nullptr))
    active_ranks->abort_ranks(status);
  // Skip exit handlers: HDF5's crashes on a file that it failed to close.
  std::_Exit(status);
}

void finalise_ranks() {
  if (LaunchedRanks* const active_ranks = ranks.exchange(nullptr)) active_ranks->finalise_ranks();
}

}  // namespace plume::cli
