#include <netcdf.h>

#include "core/bytes.hpp"
#include "plume/infer.hpp"
#include "plume/pce.hpp"
#include "support/command.hpp"
#include "support/summary_comparison.hpp"

namespace plume::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::UnorderedElementsAre;

class Checkpoints : public Command {
 protected:
  // Returns options that write a checkpoint after every step and cancel the run at progress call
  // number `cancel_step`. A `cancel_step` of 0 disables cancellation.
  RunOptions make_checkpoint_options(int cancel_step, bool should_resume = true) {
    progress_call_count_ = 0;
    return {.device = "cpu",
            .chunk_size = 500,
            .progress_callback = [this, cancel_step](
                                     auto, auto) { return ++progress_call_count_ != cancel_step; },
            .checkpoint_directory = directory_ / "kept",
            .checkpoint_interval_seconds = 0,
            .should_resume = should_resume};
  }

  Result solve_to_files(const std::vector<std::string>& file_names, const Problem& problem,
                        RunOptions options) const {
    std::vector<std::unique_ptr<Sink>> sinks;
    for (const std::string& name : file_names) {
      sinks.push_back(name.ends_with(".csv") ? open_trajectories(directory_ / name)
                                             : open_output(directory_ / name));
      options.sinks.push_back(sinks.back().get());
    }
    return solve(problem, options);
  }

  [[nodiscard]] std::vector<double> read_netcdf_variable(const std::string& file_name,
                                                         const char* variable_name,
                                                         std::size_t value_count) const {
    int file_id = 0;
    int variable_id = 0;
    std::vector<double> values(value_count);
    EXPECT_EQ(nc_open((directory_ / file_name).c_str(), NC_NOWRITE, &file_id), NC_NOERR);
    EXPECT_EQ(nc_inq_varid(file_id, variable_name, &variable_id), NC_NOERR);
    EXPECT_EQ(nc_get_var_double(file_id, variable_id, values.data()), NC_NOERR);
    nc_close(file_id);
    return values;
  }

  // Interrupts a run with `interrupt_command` after its first checkpoint, resumes it, and compares
  // its outputs a.* with the outputs b.* of an uninterrupted run.
  void interrupt_and_resume_run(const std::string& interrupt_command) const {
    const CommandResult command_result = run_shell(R"(set -m
      run=("$plume" solve "$examples/lorenz.toml" --steps 50000 -n 12000 -q --checkpoint-every 0.02)
      "${run[@]}" -o b.csv -o b.npy -o b.nc
      run+=(-o a.csv -o a.npy -o a.nc)
      send_signal() { "${run[@]}" & until [[ -f a.csv.checkpoint/ensemble ]] || ! kill -0 $!; do sleep 0.005; done; kill -$1 $!; wait $!; }
      )" + interrupt_command + R"(
      [[ ! -f a.csv ]] && "${run[@]}" --resume && cmp a.csv b.csv && cmp a.npy b.npy)");
    ASSERT_EQ(command_result.exit_status, 0) << command_result.standard_error;
    EXPECT_THAT(command_result.standard_error, HasSubstr("resuming from the checkpoint"));
    EXPECT_TRUE(is_bitwise_equal(read_netcdf_variable("a.nc", "z", 12000 * 201),
                                 read_netcdf_variable("b.nc", "z", 12000 * 201)));
    std::vector<std::string> file_names = directory_.list_files();
    // No cleanup runs after SIGKILL, so an empty hidden temporary file may remain.
    std::erase_if(file_names, [&](const std::string& name) {
      return name[0] == '.' && directory_.read_text(name).empty();
    });
    EXPECT_THAT(file_names,
                UnorderedElementsAre("a.csv", "a.npy", "a.nc", "b.csv", "b.npy", "b.nc"));
  }

  // Returns the relative path of the file that starts with `prefix`, which may include a directory.
  [[nodiscard]] std::string find_file(const std::string& prefix) const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory_ / "")) {
      std::string name = entry.path().lexically_relative(directory_ / "");
      if (name.starts_with(prefix)) return name;
    }
    throw std::runtime_error("no file starts with " + prefix);
  }

  // Flips one bit in `file_name`, at the first occurrence of `pattern`.
  void flip_bit(const std::string& file_name, std::string_view pattern = "") const {
    std::string contents = directory_.read_text(file_name);
    contents.at(contents.find(pattern)) ^= 1;
    directory_.write_file(file_name, contents);
  }

  int progress_call_count_ = 0;
};

TEST_F(Checkpoints, RepeatedlyInterruptedEnsembleMatchesUninterruptedRun) {
  const Problem problem = make_failing_problem(7000);
  const Result expected =
      solve_to_files({"b.npy", "b.csv", "b.nc"}, problem, {.device = "cpu", .chunk_size = 500});
  for (const int cancel_step : {2, 8, 3})
    EXPECT_THROW(
        solve_to_files({"a.npy", "a.csv", "a.nc"}, problem, make_checkpoint_options(cancel_step)),
        Error);
  expect_same_summary(
      solve_to_files({"a.npy", "a.csv", "a.nc"}, problem, make_checkpoint_options(0)), expected, 0);
  EXPECT_EQ(progress_call_count_, 14 - 1 - 7 - 2);
  EXPECT_TRUE(directory_.read_text("a.npy") == directory_.read_text("b.npy"));
  EXPECT_TRUE(directory_.read_text("a.csv") == directory_.read_text("b.csv"));
  EXPECT_TRUE(is_bitwise_equal(read_netcdf_variable("a.nc", "u", 7000 * 12),
                               read_netcdf_variable("b.nc", "u", 7000 * 12)));
  EXPECT_EQ(read_netcdf_variable("a.nc", "k", 7000), read_netcdf_variable("b.nc", "k", 7000));
  EXPECT_EQ(directory_.list_files().size(), 6);
}

TEST_F(Checkpoints, RejectsAndPreservesCheckpointOfDifferentRun) {
  const Problem problem = override_settings(load_example("sir"), {"realisations=3000"});
  EXPECT_THROW(solve_to_files({"a.npy"}, problem, make_checkpoint_options(3)), Error);
  Problem changed_problem = problem;
  changed_problem.set("gamma", "0.11");
  for (const Problem& other_problem : {changed_problem, override_settings(problem, {"seed=9"}),
                                       override_settings(problem, {"realisations=3001"})})
    EXPECT_THAT(capture_input_error(
                    [&] { solve_to_files({"a.npy"}, other_problem, make_checkpoint_options(0)); }),
                HasSubstr("belongs to another run"));
  EXPECT_THAT(capture_input_error([&] { pce(problem, make_checkpoint_options(0)); }),
              HasSubstr("belongs to another run"));
  EXPECT_THAT(
      capture_input_error([&] { solve_to_files({"b.npy"}, problem, make_checkpoint_options(0)); }),
      HasSubstr("other outputs"));
  EXPECT_THAT(capture_input_error([&] { solve_to_files({}, problem, make_checkpoint_options(0)); }),
              HasSubstr("other outputs"));
  std::filesystem::create_directory(directory_ / "other");
  EXPECT_THAT(capture_input_error(
                  [&] { solve_to_files({"other/a.npy"}, problem, make_checkpoint_options(0)); }),
              HasSubstr("other outputs"));
  std::filesystem::remove(directory_ / "other");

  solve_to_files({"a.npy"}, override_settings(problem, {"realisations=10"}),
                 make_checkpoint_options(0, false));  // too short to overwrite the checkpoint
  solve_to_files({"a.npy"}, problem, make_checkpoint_options(0));
  EXPECT_EQ(progress_call_count_, 4);
  EXPECT_THAT(directory_.list_files(), ElementsAre("a.npy"));
}

TEST_F(Checkpoints, RecomputesCorruptedEnsemble) {
  const Problem problem = make_failing_problem(2000);
  const Result expected =
      solve_to_files({"b.npy", "b.csv", "b.nc"}, problem, {.device = "cpu", .chunk_size = 500});
  const std::vector<double> values = read_netcdf_variable("b.nc", "u", 2000 * 12);
  const std::string_view value_bytes = to_byte_view(std::span(values).subspan(700 * 12 + 1, 1));
  const std::function<void()> fault_injectors[] = {
      [&] { flip_bit(find_file("a.npy."), value_bytes); },
      [&] { flip_bit(find_file("a.csv."), "700,"); },
      [&] { flip_bit(find_file("a.nc."), value_bytes); },
      [&] { flip_bit(find_file("a.nc."), "HDF"); },
      [&] { std::filesystem::resize_file(directory_ / find_file("a.csv."), 100); },
      [&] { std::filesystem::remove(directory_ / find_file("a.npy.")); },
      [&] { flip_bit("kept/ensemble"); },
      [&] { flip_bit("kept/run"); }};
  for (const auto& inject_fault : fault_injectors) {
    SCOPED_TRACE(&inject_fault - fault_injectors);
    EXPECT_THROW(solve_to_files({"a.npy", "a.csv", "a.nc"}, problem, make_checkpoint_options(3)),
                 Error);
    EXPECT_EQ(directory_.list_files().size(), 7);
    inject_fault();
    std::string messages;
    RunOptions options = make_checkpoint_options(0);
    options.message_callback = [&](const std::string& message) { messages += message; };
    expect_same_summary(solve_to_files({"a.npy", "a.csv", "a.nc"}, problem, options), expected, 0);
    EXPECT_THAT(messages, HasSubstr("checksum"));
    EXPECT_TRUE(directory_.read_text("a.npy") == directory_.read_text("b.npy"));
    EXPECT_TRUE(directory_.read_text("a.csv") == directory_.read_text("b.csv"));
    EXPECT_TRUE(is_bitwise_equal(read_netcdf_variable("a.nc", "u", 2000 * 12), values));
    for (const char* name : {"a.npy", "a.csv", "a.nc"}) std::filesystem::remove(directory_ / name);
  }
}

TEST_F(Checkpoints, RecomputesCorruptedStep) {
  const PceResult expected = pce(load_example("sir"), make_checkpoint_options(0));
  flip_bit("kept/steps-0");
  const PceResult resumed_result = pce(load_example("sir"), make_checkpoint_options(0));
  EXPECT_EQ(resumed_result.surrogate.coefficients, expected.surrogate.coefficients);
  EXPECT_GT(resumed_result.run.timings.kernel, 0);
}

TEST_F(Checkpoints, DoesNotOverwriteUserFileNamedRun) {
  std::filesystem::create_directory(directory_ / "kept");
  directory_.write_file("kept/run", "#!/bin/sh\n");
  EXPECT_THAT(capture_input_error([&] { solve(load_example("sir"), make_checkpoint_options(0)); }),
              HasSubstr("checksum mismatch"));
  EXPECT_EQ(directory_.read_text("kept/run"), "#!/bin/sh\n");
}

TEST_F(Checkpoints, PreservesUserFilesInCheckpointDirectory) {
  std::filesystem::create_directory(directory_ / "kept");
  directory_.write_file("kept/notes", "mine");
  solve(override_settings(load_example("sir"), {"realisations=2000"}), make_checkpoint_options(0));
  EXPECT_EQ(directory_.read_text("kept/notes"), "mine");
  EXPECT_FALSE(std::filesystem::exists(directory_ / "kept/ensemble"));
}

TEST_F(Checkpoints, PceAndInferResumeWithoutRepeatingSteps) {
  Problem problem = load_example("lynx_hare");
  problem.infer = {.draw_count = 100, .thinning_interval = 4, .population_size = 256};
  const InferResult expected_posterior = infer(problem, make_cpu_options());
  EXPECT_THROW(infer(problem, make_checkpoint_options(30)), Error);
  EXPECT_EQ(infer(problem, make_checkpoint_options(0)).values, expected_posterior.values);
  const InferResult resumed_result = infer(problem, make_checkpoint_options(0));
  EXPECT_EQ(resumed_result.values, expected_posterior.values);
  EXPECT_FALSE(
      std::filesystem::exists(directory_ / ("kept/steps-" + std::to_string(progress_call_count_))));
  discard_checkpoint(resumed_result.run.checkpoint_directory);
  EXPECT_THAT(directory_.list_files(), ElementsAre());

  const PceResult expected_expansion =
      pce(load_example("sir"), {.device = "cpu", .chunk_size = 500});
  EXPECT_THROW(pce(load_example("sir"), make_checkpoint_options(4)), Error);
  EXPECT_EQ(pce(load_example("sir"), make_checkpoint_options(0)).surrogate.coefficients,
            expected_expansion.surrogate.coefficients);
  EXPECT_EQ(pce(load_example("sir"), make_checkpoint_options(0)).run.timings.kernel, 0);
}

TEST_F(Checkpoints, ResumesAfterSigint) { interrupt_and_resume_run("send_signal INT"); }
TEST_F(Checkpoints, ResumesAfterSigterm) { interrupt_and_resume_run("send_signal TERM"); }
TEST_F(Checkpoints, ResumesAfterSigkill) { interrupt_and_resume_run("send_signal KILL"); }

TEST_F(Checkpoints, ResumesAfterDiskFull) {
  const CommandResult command_result = run_shell(
      R"(run=("$plume" solve "$examples/sir.toml" -n 600 --chunk 100 -q --checkpoint-every 0)
    "${run[@]}" --trajectories b.csv
    (ulimit -f 5000; "${run[@]}" --trajectories a.csv) && exit 9
    "${run[@]}" --trajectories a.csv --resume && cmp a.csv b.csv)");
  EXPECT_EQ(command_result.exit_status, 0) << command_result.standard_error;
  EXPECT_THAT(command_result.standard_error,
              HasSubstr("with --resume continues from 'a.csv.checkpoint'"));
  EXPECT_THAT(command_result.standard_error, HasSubstr("resuming from the checkpoint"));
}

TEST_F(Checkpoints, RejectsOutputsWhoseTotalSizeExceedsFreeSpace) {
  const auto realisation_count =
      std::filesystem::space(directory_ / "").free * 6 / 10 / (201 * 3 * sizeof(double));
  const CommandResult command_result = run_plume(
      "solve \"$examples/lorenz.toml\" -o a.npy -o a.nc -n " + std::to_string(realisation_count));
  EXPECT_EQ(command_result.exit_status, 2);
  EXPECT_THAT(command_result.standard_error, HasSubstr("with the other outputs"));
  EXPECT_THAT(directory_.list_files(), ElementsAre());
}

}  // namespace
}  // namespace plume::test
