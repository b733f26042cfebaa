#include "distributed/threads.hpp"

#include "plume/infer.hpp"
#include "plume/pce.hpp"
#include "support/command.hpp"
#include "support/summary_comparison.hpp"

namespace plume::test {
namespace {

using ::testing::HasSubstr;

template <class ResultType>
ResultType run_on_ranks(int rank_count, ResultType (*command)(const Problem&, const RunOptions&),
                        const Problem& problem, const RunOptions& options = make_cpu_options()) {
  ResultType root_result;
  run_as_ranks(rank_count, [&](Ranks& ranks) {
    RunOptions rank_options = options;
    rank_options.ranks = &ranks;
    ResultType rank_result = command(problem, rank_options);
    if (ranks.info.rank == 0) root_result = std::move(rank_result);
  });
  return root_result;
}

TEST(Ranks, TrajectoriesAndSummaryAreIndependentOfRankCount) {
  for (const Problem& problem :
       {override_settings(load_example("sir"), {"realisations=9001"}),
        override_settings(load_example("dosing"), {"realisations=5000"}),
        override_settings(load_example("heat"), {"realisations=200"}),
        override_settings(load_example("sir"), {"realisations=2"}), make_failing_problem(6000)}) {
    Recorder single_rank_recorder;
    const Result expected = record_trajectories(problem, single_rank_recorder);
    for (const int rank_count : {2, 5}) {
      Recorder multi_rank_recorder;
      expect_same_summary(run_on_ranks(rank_count, solve, problem,
                                       {.device = "cpu", .sinks = {&multi_rank_recorder}}),
                          expected, 1e-13);
      ASSERT_EQ(multi_rank_recorder.values.size(), single_rank_recorder.values.size());
      EXPECT_TRUE(is_bitwise_equal(multi_rank_recorder.values, single_rank_recorder.values));
      EXPECT_EQ(std::tie(multi_rank_recorder.inputs, multi_rank_recorder.status,
                         multi_rank_recorder.valid_until),
                std::tie(single_rank_recorder.inputs, single_rank_recorder.status,
                         single_rank_recorder.valid_until));
      expect_same_summary(
          run_on_ranks(rank_count, solve, problem, {.device = "cpu", .chunk_size = 300}), expected,
          1e-13);
    }
  }
}

TEST(Ranks, SortedSweepQuantilesMatchSingleRank) {
  const TemporaryDirectory directory;
  std::string table = "u\n";
  for (int i = 0; i < 9000; ++i) table += std::to_string(i) + '\n';
  const RunOptions options{.device = "cpu", .sweep_table = directory.write_file("t.csv", table)};
  const Problem problem = make_scalar_problem("-u", "1", "[0, 1]", "save = 3");
  expect_same_summary(run_on_ranks(3, solve, problem, options), solve(problem, options), 1e-13);
}

TEST(Ranks, ExpansionMatchesSingleRankToRounding) {
  Problem problem = load_example("ishigami");
  problem.pce.degree = 12;
  const PceResult multi_rank_result = run_on_ranks(3, pce, problem);
  const PceResult single_rank_result = pce(problem, make_cpu_options());
  EXPECT_THAT(multi_rank_result.surrogate.coefficients,
              ::testing::Pointwise(::testing::DoubleNear(1e-12),
                                   single_rank_result.surrogate.coefficients));
  EXPECT_NEAR(multi_rank_result.first_order[multi_rank_result.first_order.size() - 2], 0.4424,
              1e-3);
}

TEST(Ranks, ChainsMatchSingleRankBitwise) {
  Problem problem = load_example("lynx_hare");
  problem.infer = {.sampler = SamplerKind::tempering,
                   .chain_count = 130,
                   .draw_count = 20,
                   .thinning_interval = 2,
                   .population_size = 512,
                   .temperature_count = 3};
  const InferResult multi_rank_result = run_on_ranks(3, infer, problem);
  const InferResult single_rank_result = infer(problem, make_cpu_options());
  EXPECT_EQ(multi_rank_result.values, single_rank_result.values);
  EXPECT_EQ(multi_rank_result.accepted_count, single_rank_result.accepted_count);
}

TEST(Ranks, CancellationOrProblemMismatchStopsAllRanks) {
  const Problem problem = override_settings(load_example("sir"), {"realisations=100000"});
  EXPECT_THROW(
      run_on_ranks(3, solve, problem,
                   {.device = "cpu", .progress_callback = [](auto, auto) { return false; }}),
      Error);
  EXPECT_THAT(capture_input_error([&] {
                run_as_ranks(2, [&](Ranks& ranks) {
                  solve(override_settings(problem, {"seed=" + std::to_string(ranks.info.rank)}),
                        {.device = "cpu", .ranks = &ranks});
                });
              }),
              HasSubstr("a different problem"));
}

class Mpi : public Command {
 protected:
  // $mpirun starts two ranks.
  [[nodiscard]] CommandResult run_mpi_shell(const std::string& command_line) const {
    return run_shell(
        "mpirun='timeout 120 mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl "
        "self,vader -n 2'; " +
        command_line);
  }
};

TEST_F(Mpi, EachCommandMatchesSingleProcessOutput) {
  const CommandResult command_result = run_mpi_shell(R"(set -e
    compare_outputs() { "$plume" "$@" -qo single_rank.csv; $mpirun "$plume" "$@" -o multi_rank.csv; cmp single_rank.csv multi_rank.csv; }
    compare_outputs solve "$examples/lorenz.toml" -n 9000 --chunk 1000
    compare_outputs pce "$examples/sir.toml"
    compare_outputs infer "$examples/lynx_hare.toml" --chains 128
    $mpirun "$plume" solve "$examples/sir.toml" -qo multi_rank.npy; "$plume" solve "$examples/sir.toml" -qo single_rank.npy
    cmp single_rank.npy multi_rank.npy)");
  EXPECT_EQ(command_result.exit_status, 0) << command_result.standard_error;
  EXPECT_THAT(command_result.standard_output, HasSubstr("first of 2 ranks"));
}

TEST_F(Mpi, InvalidInputPrintsOneMessage) {
  const CommandResult command_result = run_mpi_shell(R"($mpirun "$plume" solve missing.toml)");
  EXPECT_EQ(command_result.exit_status, 2);
  EXPECT_THAT(command_result.standard_error, HasSubstr("cannot read 'missing.toml'"));
  EXPECT_EQ(command_result.standard_error.find("missing.toml"),
            command_result.standard_error.rfind("missing.toml"));
}

TEST_F(Mpi, RankFailureAbortsJobAndResumesWithDifferentRankCount) {
  const CommandResult command_result = run_mpi_shell(R"(
    run=(solve "$examples/lorenz.toml" --steps 100000 -n 30000 -qo a.csv --checkpoint-every 0.05)
    $mpirun bash -c 'echo $$ > rank$OMPI_COMM_WORLD_RANK; exec "$@"' - "$plume" "${run[@]}" &
    until [[ -f a.csv.checkpoint/ensemble || -f a.csv ]] || ! kill -0 $!; do sleep 0.01; done
    kill -KILL $(cat rank1)
    if wait $! || [[ -f a.csv ]]; then exit 9; fi
    "$plume" "${run[@]}" --resume && mv a.csv resumed.csv && "$plume" "${run[@]}" && cmp a.csv resumed.csv)");
  EXPECT_EQ(command_result.exit_status, 0) << command_result.standard_error;
  EXPECT_THAT(command_result.standard_error, HasSubstr("a rank failure"));
  EXPECT_THAT(command_result.standard_error, HasSubstr("resuming from the checkpoint"));
}

}  // namespace
}  // namespace plume::test
