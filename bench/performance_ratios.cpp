// The CPU figures of docs/performance.md, as ratios from one run.
#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>

#include "core/stopwatch.hpp"
#include "odeint_rk4.hpp"
#include "plume/solve.hpp"

namespace plume::bench {
namespace {

namespace fs = std::filesystem;

using Benchmark = std::function<Timings()>;

// The minimum total time and kernel time of each benchmark. The runs are interleaved, so that drift
// in the machine's speed affects all benchmarks equally.
std::vector<Timings> measure_min_timings(const std::vector<Benchmark>& benchmarks,
                                         int round_count = 7) {
  std::vector<Timings> min_timings(benchmarks.size(), {.kernel = HUGE_VAL, .total = HUGE_VAL});
  for (int round = 0; round < round_count; ++round) {
    for (std::size_t i = 0; i < benchmarks.size(); ++i) {
      const Timings seconds = benchmarks[i]();
      min_timings[i] = {.kernel = std::min(min_timings[i].kernel, seconds.kernel),
                        .total = std::min(min_timings[i].total, seconds.total)};
    }
  }
  return min_timings;
}

fs::path get_example_path(const std::string& name) {
  return fs::path(PLUME_SOURCE_DIR) / "examples" / (name + ".toml");
}

Problem load_example(const std::string& name, Method method, std::int64_t step_count,
                     std::int64_t realisation_count) {
  Problem problem = read_problem(get_example_path(name));
  problem.settings.apply_overrides(
      {.realisation_count = realisation_count, .step_count = step_count, .method = method});
  return problem;
}

Benchmark make_solve_benchmark(const Problem& problem, int thread_count) {
  return [=] { return solve(problem, {.device = "cpu", .thread_count = thread_count}).timings; };
}

Benchmark make_timed_benchmark(const std::function<void()>& function) {
  return [=] {
    double seconds = 0;
    time_call(seconds, function);
    return Timings{.kernel = seconds, .total = seconds};
  };
}

// Returns the child process's peak resident memory, in MB.
double run_command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {PLUME_COMMAND, "solve", "--quiet", "--device=cpu"});
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  pid_t child_pid = 0;
  int status = 0;
  rusage usage{};
  if (posix_spawn(&child_pid, argv[0], nullptr, nullptr, argv.data(), environ) != 0 ||
      wait4(child_pid, &status, 0, &usage) < 0 || status != 0) {
    throw Error(fmt::format("plume solve failed with wait status {}", status));
  }
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void compare_with_odeint(decltype(odeint_lorenz)* solver) {
  constexpr int realisation_count = 20'000;
  constexpr int step_count = 5000;
  const Problem wiener_problem =
      load_example("lorenz", Method::integrated_wiener, step_count, realisation_count);
  const Problem published_problem =
      load_example("lorenz", Method::squared_exponential, step_count, realisation_count);
  const Result result = solve(wiener_problem, {.device = "cpu", .thread_count = 1});
  const double expected_mean = result.at(10, 0).mean;
  const auto odeint_benchmark = make_timed_benchmark([&] {
    if (std::abs(solver(realisation_count, step_count, 201) - expected_mean) > 1e-3)
      throw Error("Boost.odeint and Plume differ by more than 1e-3 in x(1)");
  });
  const auto min_timings = measure_min_timings(
      {odeint_benchmark, make_solve_benchmark(wiener_problem, 1),
       make_solve_benchmark(published_problem, 1), make_solve_benchmark(wiener_problem, 2),
       make_solve_benchmark(published_problem, 2)});
  fmt::print("Lorenz, {} steps, 201 saved times, {} realisations, double precision, {}\n",
             step_count, realisation_count, result.device);
  fmt::print("  {:<22}{:>12}{:>9}{:>12}{:>9}{:>14}\n", "", "kernel ns", "ratio", "whole ns",
             "ratio", "two threads");
  const char* names[] = {"Boost.odeint RK4", "integrated-wiener", "squared-exponential"};
  for (std::size_t i = 0; i < 3; ++i) {
    const double ns_per_step_factor = 1e9 / realisation_count / step_count;
    fmt::print(
        "  {:<22}{:>12.2f}{:>9.2f}{:>12.2f}{:>9.2f}{:>14}\n", names[i],
        min_timings[i].kernel * ns_per_step_factor, min_timings[i].kernel / min_timings[0].total,
        min_timings[i].total * ns_per_step_factor, min_timings[i].total / min_timings[0].total,
        i == 0 ? "" : fmt::format("{:.2f}x", min_timings[i].total / min_timings[i + 2].total));
  }
}

void compare_with_odeint_avx2() {
#ifdef __x86_64__
  setenv("PLUME_SIMD", "avx2", 1);
  compare_with_odeint(odeint_lorenz_avx2);
  unsetenv("PLUME_SIMD");
#endif
}

void measure_state_scaling() {
  std::vector<Benchmark> benchmarks;
  for (const int state_count : {10, 1000}) {
    Problem problem =
        load_example("lorenz96", Method::integrated_wiener, 2000, 256'000 / state_count);
    problem.set("N", std::to_string(state_count));
    benchmarks.push_back(make_solve_benchmark(problem, 1));
  }
  const auto min_timings = measure_min_timings(benchmarks, 3);
  fmt::print(
      "Lorenz-96, ns for each state and step, in the kernel: {:.3f} with 10 states, {:.3f} with "
      "1000; ratio {:.2f}\n",
      min_timings[0].kernel / 0.512, min_timings[1].kernel / 0.512,
      min_timings[1].kernel / min_timings[0].kernel);
}

// The same four equations, with zero lag and a constant input.
Problem remove_delay_and_input(Problem problem) {
  for (Entry& entry : problem.equations) {
    std::string& text = entry.formula.text;
    for (const auto& [pattern, replacement] :
         {std::pair<std::string, std::string>("(t - tau)", ""), {"epo(t)", "0.3"}}) {
      if (const std::size_t position = text.find(pattern); position != std::string::npos)
        text.replace(position, pattern.size(), replacement);
    }
  }
  return problem;
}

void measure_delay_overhead() {
  constexpr int realisation_count = 5000;
  constexpr int step_count = 12'000;
  const Problem uncertain_lag_problem =
      load_example("jakstat", Method::integrated_wiener, step_count, realisation_count);
  Problem fixed_lag_problem = uncertain_lag_problem;
  fixed_lag_problem.set("tau", "3.2");
  const auto min_timings = measure_min_timings(
      {make_solve_benchmark(remove_delay_and_input(fixed_lag_problem), 1),
       make_solve_benchmark(fixed_lag_problem, 1), make_solve_benchmark(uncertain_lag_problem, 1)});
  fmt::print(
      "JAK-STAT, in the kernel: {:.2f} ns a step as an ODE; {:.2f}x with its input and a fixed "
      "lag, {:.2f}x with an uncertain lag\n",
      min_timings[0].kernel * 1e9 / realisation_count / step_count,
      min_timings[1].kernel / min_timings[0].kernel, min_timings[2].kernel / min_timings[0].kernel);
}

// Peak memory, with steps of 0.001.
void measure_delay_memory() {
  const auto measure_megabytes = [](int lag, int span) {
    const fs::path file = fs::temp_directory_path() / fmt::format("plume-bench-{}.toml", getpid());
    std::ofstream(file) << fmt::format(
        "history.x = 1\nequations.x = '-x(t - {})/{}'\ntime.span = [0, {}]\n", lag, lag, span);
    const std::vector<std::string> arguments = {file, "-n64", "--threads=1",
                                                fmt::format("--steps={}", 1000 * span)};
    run_command(arguments);  // fills the kernel cache, to exclude the compiler's memory
    const double peak_megabytes = run_command(arguments);
    fs::remove(file);
    return peak_megabytes;
  };
  fmt::print(
      "A delay equation's whole command: {:.0f} MB with lag 1 and span 100, {:.0f} MB with lag 30, "
      "{:.0f} MB with lag 1 and span 300\n",
      measure_megabytes(1, 100), measure_megabytes(30, 100), measure_megabytes(1, 300));
}

void measure_step_scaling() {
  const auto make_benchmark = [](std::int64_t step_count) {
    return make_solve_benchmark(
        load_example("fitzhugh_nagumo", Method::squared_exponential, step_count, 128), 1);
  };
  const auto min_timings = measure_min_timings(
      {make_benchmark(10'000), make_benchmark(100'000), make_benchmark(1'000'000)}, 3);
  fmt::print(
      "Published solver, whole solve of 128 realisations: {:.3f} s on 1e4 steps, then {:.1f}x on "
      "1e5 and {:.1f}x again on 1e6\n",
      min_timings[0].total, min_timings[1].total / min_timings[0].total,
      min_timings[2].total / min_timings[1].total);
}

std::string create_temporary_directory() {
  std::string directory = fs::temp_directory_path() / "plume-bench-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr)
    throw Error("cannot create the temporary directory " + directory);
  return directory;
}

// Saves every step to NetCDF. The disk baseline writes the same number of bytes from one buffer.
// Neither measurement flushes the page cache.
void measure_output_overhead(int realisation_count) {
  const std::string directory = create_temporary_directory();
  Problem problem = load_example("lorenz", Method::integrated_wiener, 5000, realisation_count);
  problem.save_count = 5001;
  std::string text = problem.text;
  std::ofstream(directory + "/lorenz.toml")
      << text.replace(text.find("save = 201"), 10, "save = 5001");
  const auto make_file_benchmark = [&](const std::function<void()>& function) -> Benchmark {
    return [=] {
      const Timings seconds = make_timed_benchmark(function)();
      fs::remove(directory + "/out.nc");
      return seconds;
    };
  };
  const auto run_full_command = [&] {
    run_command({directory + "/lorenz.toml", "--steps=5000", fmt::format("-n{}", realisation_count),
                 "-o", directory + "/out.nc"});
  };
  const auto write_raw_bytes = [&] {
    const std::string member_bytes(sizeof(double) * 3 * 5001, 'x');
    std::ofstream file(directory + "/out.nc");
    for (int i = 0; i < realisation_count; ++i) file << member_bytes;
  };
  const auto min_timings =
      measure_min_timings({make_solve_benchmark(problem, 0), make_file_benchmark(write_raw_bytes),
                           make_file_benchmark(run_full_command)},
                          3);
  fs::remove_all(directory);
  fmt::print(
      "Lorenz, {} realisations, each of 5000 steps to NetCDF: kernel {:.2f} s, disk {:.2f} s, "
      "whole command {:.2f} s; ratio {:.2f}\n",
      realisation_count, min_timings[0].kernel, min_timings[1].total, min_timings[2].total,
      min_timings[2].total / (min_timings[0].kernel + min_timings[1].total));
}

void measure_commands() {
  const std::string directory = create_temporary_directory();
  setenv("PLUME_CACHE_DIR", (directory + "/cache").c_str(), 1);
  const auto make_command_benchmark = [&](bool clears_cache,
                                          const std::vector<std::string>& arguments) {
    return make_timed_benchmark([=] {
      if (clears_cache) fs::remove_all(directory + "/cache");
      run_command(arguments);
    });
  };
  const auto make_lorenz_arguments = [&](const char* extension) {
    return std::vector<std::string>{get_example_path("lorenz"), "--steps=5000", "-o",
                                    directory + "/out" + extension};
  };
  const auto min_timings = measure_min_timings(
      {make_command_benchmark(
           true, {get_example_path("lorenz96"), "--set=N=1000", "-n1", "--steps=2000"}),
       make_command_benchmark(true, make_lorenz_arguments(".nc")),
       make_command_benchmark(false, make_lorenz_arguments(".nc")),
       make_command_benchmark(false, make_lorenz_arguments(".csv"))},
      3);
  fs::remove_all(directory);
  fmt::print(
      "Whole command, Lorenz, 2000 realisations: {:.3f} s to CSV, {:.3f} s to NetCDF, {:.2f} s "
      "with an empty cache\n",
      min_timings[3].total, min_timings[2].total, min_timings[1].total);
  fmt::print("Whole command, Lorenz-96, 1000 states, one realisation, empty cache: {:.2f} s\n",
             min_timings[0].total);
}

}  // namespace
}  // namespace plume::bench

// The arguments select benchmark groups; the default is all of them.
int main(int argc, char** argv) {
  namespace bench = plume::bench;
  // The memory benchmark runs first, because a child process inherits its parent's peak RSS.
  const std::pair<std::string_view, void (*)()> benchmark_groups[] = {
      {"memory", bench::measure_delay_memory},
      {"odeint", [] { bench::compare_with_odeint(bench::odeint_lorenz); }},
      {"avx2", bench::compare_with_odeint_avx2},
      {"width", bench::measure_state_scaling},
      {"delays", bench::measure_delay_overhead},
      {"knots", bench::measure_step_scaling},
      {"disk",
       [] { bench::measure_output_overhead(4000), bench::measure_output_overhead(40'000); }},
      {"commands", bench::measure_commands}};
  try {
    for (const auto& [name, run_group] : benchmark_groups) {
      if (argc == 1 || std::count(argv + 1, argv + argc, name) > 0) run_group();
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
