#include <cmath>

#include "support/command.hpp"

namespace plume::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class PceCommand : public Command {
 protected:
  void SetUp() override {
    directory_.write_file("p.toml",
                          make_scalar_problem("-k*u", "uniform(1, 2)", "[0, 1]",
                                              "save = 2\n[parameters]\nk = 'lognormal(0, 0.2)'")
                              .text);
  }
};

TEST_F(PceCommand, SummaryHasSobolIndicesForEachInput) {
  ASSERT_EQ(run_plume("pce p.toml -o a.csv").exit_status, 0);
  const auto rows = read_csv("a.csv");
  EXPECT_THAT(rows[0], ElementsAre("time", "variable", "mean", "sd", "sd_solver", "S1_k", "ST_k",
                                   "S1_u", "ST_u"));
  const double expected_initial_row[] = {1.5, std::sqrt(1.0 / 12), 0, 0, 0, 1, 1};
  for (int i = 0; i < 7; ++i)
    EXPECT_NEAR(std::stod(rows[1][2 + i]), expected_initial_row[i], 1e-12);
  EXPECT_NEAR(std::stod(rows[2][5]) + std::stod(rows[2][8]), 1, 1e-12);
}

TEST_F(PceCommand, EvaluatesSavedSurrogateAtTableRows) {
  directory_.write_file("new.csv", "Initial_u;K\n1,25;0,8\n2;1,3\n");
  for (const std::string surrogate_kind : {"polynomial", "gp"}) {
    ASSERT_EQ(run_plume("pce p.toml -o a.nc --surrogate " + surrogate_kind).exit_status, 0);
    ASSERT_EQ(run_plume("evaluate a.nc --table new.csv -o b.csv").standard_error, "");
    const auto rows = read_csv("b.csv");
    ASSERT_EQ(rows.size(), 5);
    EXPECT_THAT(rows[0], ElementsAre("row", "time", "variable", "value", "sd"));
    EXPECT_NEAR(std::stod(rows[2][3]), 1.25 * std::exp(-0.8), 1e-4);
    EXPECT_NEAR(std::stod(rows[4][3]), 2 * std::exp(-1.3), 1e-4);
  }
}

// Every later version must read files of each released format.
TEST_F(PceCommand, ReadsFormatOneSurrogate) {
  directory_.write_file("new.csv", "k,u\n0.8,1.25\n");
  for (const char* file_name : {"polynomial.nc", "gp.nc"}) {
    const std::string surrogate_path = get_source_root() / "tests/formats/1" / file_name;
    ASSERT_EQ(
        run_plume("evaluate '" + surrogate_path + "' --table new.csv -o b.csv").standard_error, "");
    EXPECT_NEAR(std::stod(read_csv("b.csv").at(2).at(3)), 1.25 * std::exp(-0.8), 2e-3);
  }
}

TEST_F(PceCommand, RejectsInvalidEvaluationInput) {
  ASSERT_EQ(
      run_shell("\"$plume\" pce p.toml -o a.nc && \"$plume\" solve p.toml -o plain.nc && head -c "
                "3000 a.nc > cut.nc")
          .exit_status,
      0);
  const std::vector<std::array<std::string, 3>> cases = {
      {"a.nc", "k,u\n1,1\n1,2.5\n", "t.csv:3:1: u = 2.5 is outside the range 1 to 2"},
      {"a.nc", "k,u\n-1,1\n", "k = -1 is outside"},
      {"a.nc", "k\n1\n", "no column for the input 'u'"},
      {"a.nc", "k,u,v\n1,1,1\n", "'v' is not an input of the surrogate"},
      {"plain.nc", "k,u\n1,1\n", "has no surrogate group"},
      {"cut.nc", "k,u\n1,1\n", "cannot read a surrogate from 'cut.nc'"}};
  for (const auto& [file_name, table, message] : cases) {
    directory_.write_file("t.csv", table);
    const CommandResult command_result =
        run_plume("evaluate " + file_name + " --table t.csv -o b.csv");
    EXPECT_EQ(command_result.exit_status, 2);
    EXPECT_THAT(command_result.standard_error, HasSubstr(message));
    EXPECT_EQ(directory_.read_text("b.csv"), "(no such file)");
  }
}

TEST_F(PceCommand, ReportsFailedNodesAndUnconvergedTime) {
  directory_.write_file("b.toml",
                        make_scalar_problem("k*u^2", "1", "[0, 1]",
                                            "save = [0.2, 0.9]\n[parameters]\nk = 'uniform(0, 2)'")
                            .text);
  const CommandResult command_result = run_plume("pce b.toml -n 200 -o a.csv");
  EXPECT_EQ(command_result.exit_status, 3);
  EXPECT_THAT(command_result.standard_output, HasSubstr("not converged from t = 0.9"));
  EXPECT_THAT(command_result.standard_error, HasSubstr("the solve failed at"));
  EXPECT_EQ(read_csv("a.csv").back().back(), "");
}

TEST_F(PceCommand, SourceExamplesScoreEnsembleAndExpansion) {
  for (const std::string name : {"sir", "lorenz", "fitzhugh_nagumo"}) {
    const CommandResult command_result =
        run_plume("pce \"$examples/sources/thesis_" + name + "_pce.toml\" --score");
    EXPECT_EQ(command_result.exit_status, 0) << command_result.standard_error;
    EXPECT_THAT(command_result.standard_output, AllOf(HasSubstr("the Monte Carlo ensemble against"),
                                                      HasSubstr("the expansion against")));
  }
}

}  // namespace
}  // namespace plume::test
