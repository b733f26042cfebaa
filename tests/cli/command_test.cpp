#include "support/command.hpp"

#include <algorithm>

namespace plume::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(Command, EveryExampleRunsAndPrintsSummary) {
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(get_source_root() / "examples")) {
    if (entry.path().extension() != ".toml") continue;
    const Problem problem = read_problem(entry.path());
    if (!problem.likelihood.empty()) continue;  // these examples are for infer only
    const bool has_score = problem.space.empty() || !problem.reference.empty();
    const CommandResult command_result =
        run_plume("solve '" + entry.path().string() + (has_score ? "' --score" : "'"));
    EXPECT_EQ(command_result.exit_status, 0) << command_result.standard_error;
    EXPECT_THAT(command_result.standard_output,
                AllOf(HasSubstr("device "), HasSubstr("mesh "), HasSubstr("error "),
                      HasSubstr("0 failed"), HasSubstr(has_score ? "RMSE" : "mean")));
  }
}

TEST_F(Command, OptionsOverrideProblemFile) {
  const CommandResult command_result = run_plume(
      "solve -o a.csv \"$examples/sir.toml\" -n 7 --steps 900 --method uniform --seed "
      "18446744073709551615 "
      "--set beta=0 --set 'I = 2*gamma' --precision single --threads 1 --device cpu --layout "
      "thread");
  EXPECT_THAT(command_result.standard_output,
              AllOf(HasSubstr("7 realisations, seed 18446744073709551615"), HasSubstr("900 steps"),
                    HasSubstr("uniform"), HasSubstr("1 thread), single")));
  EXPECT_NEAR(std::stod(read_csv("a.csv").at(2).at(2)), 0.2, 1e-7);
  EXPECT_EQ(run_plume("solve \"$examples/sir.toml\" --quiet").standard_output, "");
}

TEST_F(Command, FailedRealisationsAreWrittenWithExitStatusThree) {
  directory_.write_file(
      "p.toml",
      make_scalar_problem("k*u^2", "1", "[0, 1]", "[parameters]\nk = 'uniform(0, 2)'").text);
  const CommandResult command_result = run_plume("solve p.toml -o a.csv --quiet");
  EXPECT_EQ(command_result.exit_status, 3);
  EXPECT_THAT(command_result.standard_error, HasSubstr("of 1000 realisations failed"));
  EXPECT_NEAR(std::stod(read_csv("a.csv").back().back()), 500, 50);
}

TEST_F(Command, InvalidInputPrintsOneMessageAndPreservesOutputs) {
  directory_.write_file("old.csv", "old");
  directory_.write_file("old.nc", "old");
  directory_.write_file("p.toml", make_scalar_problem("-100*u", "1", "[0, 1]").text);
  directory_.write_file("typo.toml", make_scalar_problem("-v", "1", "[0, 1]").text);
  const std::string base_command = "\"$plume\" solve -o old.csv -o old.nc ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {base_command + "typo.toml", "typo.toml:2:7: unknown name 'v'"},
      {base_command + "absent.toml", "cannot read 'absent.toml'"},
      {base_command + ".", "cannot read '.'"},
      {base_command + "p.toml --steps 10", "steps are insufficient"},
      {base_command + "p.toml --steps ten", "steps must be a number"},
      {base_command + "p.toml --tolerance 1e-9 --precision single",
       "too small for single precision"},
      {base_command + "p.toml --set u", "NAME=VALUE"},
      {base_command + "p.toml --stesp 3", "--stesp"},
      {base_command + "p.toml -o nowhere/a.csv",
       "cannot write 'nowhere/a.csv': its directory does not exist"},
      {base_command + "p.toml -o /proc/a.nc", "cannot write '/proc/a.nc'"},
      {base_command + "p.toml -o a.txt", "cannot determine the format"},
      {base_command + "p.toml --trajectories ./old.csv", "also reads or writes"},
      {base_command + "p.toml --table old.csv", "also reads or writes"},
      {base_command + "p.toml --device gpu", "unknown device 'gpu'"},
      {base_command + "p.toml --device cpu --layout block", "requires a GPU"},
      {base_command + "p.toml -n 4e9 --trajectories huge.npy", "GB free"},
      {"CUDA_VISIBLE_DEVICES= " + base_command + "p.toml --device cuda",
       "cannot use the device 'cuda'"},
      {"PATH=/nowhere PLUME_CXX= " + base_command + "p.toml --device cpu", "no C++ compiler"},
      {"\"$plume\" slove p.toml", "did you mean 'solve'?"}};
  for (const auto& [command_line, message] : cases) {
    const CommandResult command_result = run_shell(command_line);
    EXPECT_EQ(command_result.exit_status, 2) << command_line;
    EXPECT_THAT(command_result.standard_error, HasSubstr(message));
    EXPECT_EQ(
        std::ranges::count(command_result.standard_error + command_result.standard_output, '\n'), 1)
        << command_result.standard_error;
    EXPECT_THAT(directory_.list_files(), ElementsAre("old.csv", "old.nc", "p.toml", "typo.toml"));
    EXPECT_EQ(directory_.read_text("old.csv") + directory_.read_text("old.nc"), "oldold");
  }
}

TEST_F(Command, DiskFullOrSignalLeavesNoPartialFile) {
  ASSERT_EQ(run_plume("solve \"$examples/lorenz.toml\"").exit_status, 0);
  for (const std::string name : {"a.npy", "a.nc"}) {
    directory_.write_file(name, "old");
    const CommandResult disk_full_result =
        run_shell("ulimit -f 1000; \"$plume\" solve \"$examples/lorenz.toml\" -o " + name);
    EXPECT_EQ(disk_full_result.exit_status, 1);
    EXPECT_THAT(disk_full_result.standard_error, HasSubstr("cannot write '" + name));
    EXPECT_EQ(directory_.read_text(name), "old");
  }
  const CommandResult terminated_result = run_shell(
      "\"$plume\" solve \"$examples/lorenz.toml\" -n 1e9 --device cpu -o b.csv & "
      "for i in {1..1000}; do ls .plume-* && break; sleep 0.01; done; kill $!; wait $!");
  EXPECT_EQ(terminated_result.exit_status, 128 + SIGTERM);
  EXPECT_THAT(directory_.list_files(), ElementsAre("a.nc", "a.npy"));
}

TEST_F(Command, StandardOutputWriteFailureExitsWithStatusOne) {
  directory_.write_file(
      "p.toml",
      make_scalar_problem("-k*u", "1", "[0, 1]", "[parameters]\nk = 'uniform(1, 2)'").text);
  for (const std::string arguments :
       {"solve p.toml -o a.csv", "solve p.toml -q --score", "pce p.toml", "pce p.toml -q --score",
        "infer \"$examples/lane_emden.toml\" --device cpu --chains 2 --draws 10",
        "bench --device cpu -n 64 --precision double --repeats 1", "devices", "--version",
        "solve --help"}) {
    const CommandResult command_result = run_plume(arguments + " > /dev/full");
    EXPECT_EQ(command_result.exit_status, 1) << arguments;
    EXPECT_EQ(command_result.standard_error,
              "plume: cannot write to standard output: No space left on device\n");
  }
  EXPECT_EQ(read_csv("a.csv").size(), 202);
}

TEST_F(Command, KernelCacheIsPrivateAndRebuildsCorruptedEntry) {
  directory_.write_file("cxx", "#!/bin/sh\necho >> calls\nexec g++ \"$@\"\n");
  const CommandResult command_result =
      run_shell(R"(chmod +x cxx; export PLUME_CXX=./cxx PLUME_CACHE_DIR='a $(cache)'
    run_solve() { "$plume" solve "$examples/lorenz.toml" --device cpu -q -n 1 "$@" && wc -l < calls; }
    run_solve; run_solve --set rho=20; truncate -s 1000 a*/kernels/*.kernel; run_solve
    dd if=/dev/zero bs=4096 seek=1 count=1 conv=notrunc 1<> a*/kernels/*.kernel; run_solve
    stat -c %a a*/kernels; ls -A a*/kernels | wc -l)");
  EXPECT_EQ(command_result.standard_output, "1\n1\n2\n3\n700\n1\n")
      << command_result.standard_error;
}

TEST_F(Command, ShowsProgressOnlyOnTerminal) {
  const std::string base_command =
      "timeout 3 \"$plume\" solve \"$examples/lorenz.toml\" -n 1e9 --device cpu";
  ASSERT_EQ(run_plume("solve \"$examples/lorenz.toml\" --device cpu").exit_status, 0);
  EXPECT_THAT(run_shell("script -qc '" + base_command + "' /dev/null < /dev/null").standard_output,
              HasSubstr("of 1000000000"));
  EXPECT_EQ(run_shell(base_command).standard_error, "");
}

TEST_F(Command, InferWritesSummaryAndReportsNonConvergence) {
  const std::string base_command =
      "infer \"$examples/lane_emden.toml\" --device cpu -o a.csv -o a.nc";
  const CommandResult command_result = run_plume(base_command);
  EXPECT_EQ(command_result.exit_status, 0) << command_result.standard_error;
  EXPECT_THAT(command_result.standard_output, HasSubstr("mode 2, with"));
  EXPECT_THAT(directory_.read_text("a.csv"),
              ::testing::ContainsRegex("^parameter,mean,sd,q2.5,q50,q97.5,ess_bulk,rhat\ninitial_u,"
                                       ".*\nmode 1: initial_u,0.96076"));
  const CommandResult short_chain_result = run_plume(base_command + " --chains 2 --draws 10");
  EXPECT_EQ(short_chain_result.exit_status, 3);
  EXPECT_THAT(short_chain_result.standard_error, HasSubstr("have not converged"));
}

TEST_F(Command, DevicesListsAvailabilityAndReason) {
  EXPECT_THAT(run_plume("devices").standard_output, ::testing::ContainsRegex("cpu +ready.*\ncuda"));
  EXPECT_THAT(run_shell("PLUME_CXX=absent \"$plume\" devices").standard_output,
              HasSubstr("unavailable  no C++ compiler"));
}

TEST_F(Command, BenchWritesOneRowPerCase) {
  const CommandResult command_result =
      run_plume("bench --device cpu -n 64,128 --precision double --repeats 1 -o b.csv");
  ASSERT_EQ(command_result.exit_status, 0) << command_result.standard_error;
  const auto rows = read_csv("b.csv");
  ASSERT_EQ(rows.size(), 5);
  // The device name contains a comma, so read_csv splits it into two fields.
  EXPECT_THAT(std::span(rows[4]).subspan(2, 5),
              ElementsAre("squared-exponential", "thread", "double", "128", "5000"));
  EXPECT_NEAR(std::stod(rows[4][7]) * std::stod(rows[4][10]), 128 * 5000, 1e-3);
}

}  // namespace
}  // namespace plume::test
