// Reads back each output format and compares it with the in-memory result of the same run.
#include <netcdf.h>

#include <cmath>
#include <cstring>

#include "support/command.hpp"

namespace plume::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::NanSensitiveDoubleEq;
using ::testing::Pointwise;

class Outputs : public Command {
 protected:
  void solve_with_library_and_cli(const std::string& arguments,
                                  Precision precision = Precision::double_precision) {
    // The state `plume` has the same name as the NetCDF group, and blows up in some
    // realisations.
    const auto problem_path = directory_.write_file("p.toml", R"toml(
      parameters.k = "uniform(0, 1.2)"
      indices.i = [3, 4]
      initial = { plume = 1, "β" = "normal(0, 1)" }
      equations = { plume = "k*plume^2", "β" = "-β" }
      outputs."y[i]" = "i*β"
      time = { span = [0, 1], save = [0, 0.1, 1] }
      solver = { realisations = 150, seed = 5 })toml");
    result_ = record_trajectories(read_problem(problem_path), recorder_,
                                  {.device = "cpu", .precision = precision, .chunk_size = 64});
    ASSERT_EQ(run_plume("solve p.toml --device cpu --chunk 64 " + arguments).exit_status, 3);
  }

  static double parse_field(const std::string& field) {
    return field.empty() ? NAN : std::strtod(field.c_str(), nullptr);
  }

  Recorder recorder_;
  Result result_;
};

TEST_F(Outputs, SummaryCsvRoundTripsExactly) {
  solve_with_library_and_cli("-o a.csv");
  const auto rows = read_csv("a.csv");
  ASSERT_EQ(rows.size(), 13);
  EXPECT_THAT(rows[0],
              ElementsAre("time", "variable", "mean", "sd", "q2.5", "q50", "q97.5", "count"));
  for (std::size_t i = 0; i < 12; ++i) {
    const auto& row = rows[i + 1];
    const Statistics& statistics = result_.summary[i];
    EXPECT_EQ(row[1], result_.shape.variables.elements[i % 4]);
    EXPECT_THAT((std::vector{parse_field(row[0]), parse_field(row[2]), parse_field(row[3]),
                             parse_field(row[4]), parse_field(row[5]), parse_field(row[6]),
                             parse_field(row[7])}),
                ElementsAre(result_.shape.times[i / 4], statistics.mean, statistics.sd,
                            statistics.lower_quantile, statistics.median, statistics.upper_quantile,
                            statistics.count));
  }
}

TEST_F(Outputs, TrajectoryCsvRoundTripsExactly) {
  solve_with_library_and_cli("--trajectories a.csv");
  const auto rows = read_csv("a.csv");
  EXPECT_THAT(rows[0], ElementsAre("realisation", "time", "plume", "β", "y[3]", "y[4]"));
  EXPECT_THAT(std::span(rows.back()).first(2), ElementsAre("149", "1"));
  std::vector<double> values;
  for (const auto& row : std::span(rows).subspan(1))
    std::ranges::transform(std::span(row).subspan(2), std::back_inserter(values), parse_field);
  EXPECT_THAT(values, Pointwise(NanSensitiveDoubleEq(), recorder_.values));
}

TEST_F(Outputs, NpyHasValidHeaderAndRunPrecision) {
  solve_with_library_and_cli("--trajectories a.npy --precision single",
                             Precision::single_precision);
  const std::string bytes = directory_.read_text("a.npy");
  ASSERT_EQ(bytes.size(), 128 + sizeof(float) * recorder_.values.size());
  EXPECT_EQ(bytes.substr(0, 10), std::string("\x93NUMPY\x01\x00\x76\x00", 10));
  EXPECT_THAT(bytes.substr(10, 118),
              ::testing::MatchesRegex(
                  R"(\{'descr': '<f4', 'fortran_order': False, 'shape': \(150, 3, 4\)\} *)"
                  "\n"));
  std::vector<float> values(recorder_.values.size());
  std::memcpy(values.data(), &bytes[128], sizeof(float) * values.size());
  EXPECT_THAT(std::vector<double>(values.begin(), values.end()),
              Pointwise(NanSensitiveDoubleEq(), recorder_.values));
}

struct NetcdfVariable {
  std::vector<std::string> dimensions;
  std::vector<double> values;
};

NetcdfVariable read_variable(int group_id, const char* name) {
  int variable_id = 0;
  int dimension_count = 0;
  int dimension_ids[NC_MAX_VAR_DIMS];
  EXPECT_EQ(nc_inq_varid(group_id, name, &variable_id), NC_NOERR) << name;
  nc_inq_var(group_id, variable_id, nullptr, nullptr, &dimension_count, dimension_ids, nullptr);
  NetcdfVariable variable;
  std::size_t element_count = 1;
  for (const int dimension_id : std::span(dimension_ids, dimension_count)) {
    char dimension_name[NC_MAX_NAME + 1];
    std::size_t length = 0;
    nc_inq_dim(group_id, dimension_id, dimension_name, &length);
    variable.dimensions.emplace_back(dimension_name);
    element_count *= length;
  }
  variable.values.resize(element_count);
  EXPECT_EQ(nc_get_var_double(group_id, variable_id, variable.values.data()), NC_NOERR);
  return variable;
}

std::string read_text_attribute(int file_id, const char* name) {
  std::size_t length = 0;
  nc_inq_attlen(file_id, NC_GLOBAL, name, &length);
  std::string text(length, ' ');
  nc_get_att_text(file_id, NC_GLOBAL, name, text.data());
  return text;
}

TEST_F(Outputs, NetcdfContainsResultsAndMetadata) {
  solve_with_library_and_cli("-o a.nc");
  int file_id = 0;
  int group_id = 0;
  ASSERT_EQ(nc_open((directory_ / "a.nc").c_str(), NC_NOWRITE, &file_id), NC_NOERR);
  ASSERT_EQ(nc_inq_ncid(file_id, "plume", &group_id), NC_NOERR);
  const NetcdfVariable plume_variable = read_variable(file_id, "plume_");
  const NetcdfVariable beta_variable = read_variable(file_id, "β");
  const NetcdfVariable array_variable = read_variable(file_id, "y");
  EXPECT_THAT(beta_variable.dimensions, ElementsAre("realisation", "time"));
  EXPECT_THAT(array_variable.dimensions, ElementsAre("realisation", "time", "i"));
  std::vector<double> values;
  for (std::size_t i = 0; i < plume_variable.values.size(); ++i) {
    values.insert(values.end(), {plume_variable.values[i], beta_variable.values[i],
                                 array_variable.values[2 * i], array_variable.values[2 * i + 1]});
  }
  EXPECT_THAT(values, Pointwise(NanSensitiveDoubleEq(), recorder_.values));
  EXPECT_THAT(read_variable(file_id, "time").values, ElementsAre(0, 0.1, 1));
  EXPECT_THAT(read_variable(file_id, "i").values, ElementsAre(3, 4));
  EXPECT_EQ(read_variable(file_id, "k").values[149], recorder_.inputs[298]);
  EXPECT_EQ(read_variable(file_id, "initial_β").values, recorder_.get_column(0, 1));
  EXPECT_EQ(std::ranges::count(read_variable(group_id, "status").values, 2), result_.failed_count);
  EXPECT_EQ(read_variable(group_id, "sound_until").values, recorder_.valid_until);
  EXPECT_EQ(read_variable(group_id, "q97.5").values.back(), result_.summary.back().upper_quantile);
  EXPECT_EQ(read_text_attribute(file_id, "problem"), directory_.read_text("p.toml"));
  EXPECT_EQ(make_scalar_problem("0", "0", "[0, 1]",
                                "[solver]\n" + read_text_attribute(file_id, "settings"))
                .settings.seed,
            5);
  EXPECT_THAT(read_text_attribute(file_id, "device"), HasSubstr("cpu"));
  int format_version = 0;
  nc_get_att_int(file_id, NC_GLOBAL, "plume_format", &format_version);
  EXPECT_EQ(format_version, 1);
  nc_close(file_id);
}

TEST_F(Outputs, FollowsSymlinkAndPreservesPermissions) {
  const CommandResult command_result = run_shell(
      "echo > real.csv; chmod 600 real.csv; ln -s real.csv link.csv; "
      "\"$plume\" solve \"$examples/sir.toml\" -q -o link.csv; stat -c '%F %a' link.csv real.csv");
  EXPECT_EQ(command_result.standard_output, "symbolic link 777\nregular file 600\n");
  EXPECT_THAT(directory_.read_text("real.csv"), HasSubstr("ever_ill"));
}

}  // namespace
}  // namespace plume::test
