// Tests of exported and hand-written table formats in each reader, and of the `where` key.
#include <fmt/format.h>

#include <cmath>

#include "model/model.hpp"
#include "model/row_filter.hpp"
#include "reference/reference.hpp"
#include "support/fit_problem.hpp"

namespace plume::test {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using ::testing::Pointwise;

const std::string constant_state_toml = "initial.u = 0\nequations.u = '0'\ntime.span = [0, 4]\n";

// Returns the integral over `span` of the input f. `input_toml` is appended to [inputs.f].
double integrate_input(const std::string& table, const std::string& input_toml = "",
                       const std::string& span = "[0, 4]") {
  const TemporaryDirectory directory;
  directory.write_file("f.csv", table);
  const std::string text = fmt::format(
      "initial.u = 0\nequations.u = 'f(t)'\ntime.span = {}\n[inputs.f]\nfile = 'f.csv'\n{}", span,
      input_toml);
  return get_final_statistics(
             solve(read_problem(directory.write_file("p.toml", text)), make_cpu_options()))
      .mean;
}

// Each table holds (0, 1), (1, 3), (3, 2) and (4, 8), for which the trapezoidal rule gives 12.
TEST(TableFormats, InputVariantsGiveSameIntegral) {
  const std::pair<const char*, const char*> cases[] = {
      {"time,f\n0,1\n1,3\n2,.\n3,2\n4,8\n", ""},
      {"time,f\n4,8\n3,2\n1,3\n0,1\n", ""},
      {"date,f\n17/03/2021,8\n16/03/2021,2\n14/03/2021,3\n13/03/2021,1\n", ""},
      {"Logger export\nserial,height\n4711,2.5\n\ntime,f\n0,1\n1,3\n3,2\n4,8\n", ""},
      {"Site,North\nserial,4711\nheight,2.5\ntime,f\n0,1\n1,3\n3,2\n4,8\n", ""},
      {"Time and date of f\ntime flow\n0 1\n1 3\n3 2\n4 8\n", ""},
      {"f, time, date\ntime,flow\n0,1\n1,3\n3,2\n4,8\n", ""},
      {"time,f,note\nh,mm,\n0,1,\n1,3,wet\n3,2,\n4,8,\n", ""},
      {"4711,2.5\n\ntime,f\n0,1\n1,3\n3,2\n4,8\n", ""},
      {"time,flow\nh,m3/s\n0,1\n1,3\n3,2\n4,8\n", ""},
      {"Clock,Gauge\ntime,f\n,mm\n,Avg\n0,1\n1,3\n3,2\n4,8\n", ""},
      {"Jour;f\n20210227;1\n20210228;3\n20210302;2\n20210303;8\n", "time = 'jour'"},
      {"time,f\n202102271230,1\n202102281230,3\n202103021230,2\n202103031230,8\n", ""},
      {"time,note,f\r\n0,\"new \"\"A\"\",\r\n\r\n# gauge\",1\r\n1,,3\r\n3,dry,2\r\n4,,8\r\n", ""},
      {"time,note,f\n0,5\" pipe,1\n1,see [2,3\n3,7\" pipe,2\n4,,8\n", ""},
      {"time,flow,note\n0,1,a\n1,3,b\n3,2,c\n4,8,d\n", ""},
      {"time,f\n0,1\n1,3\ntime,f\n3,2\n4,8\n", ""},
      {"time,f\n0,1\n1,3\n3,2\n4,8\nTotal,14\n\nSource: the water board\n", ""},
      {"```\ntime,f\n0,1\u00A0\n1,3\n3,2\n4,8\n```\n", ""},
      {"site,time,flow\n1,0,9\n2,0,1\n2,1,3\n1,4,9\n2,3,2\n2,4,8\n", "where = 'site == 2'"}};
  for (const auto& [table, input_toml] : cases)
    EXPECT_NEAR(integrate_input(table, input_toml), 12, 1e-11) << table;
}

TEST(TableFormats, CompactDatesParseAsNumbersWhenInsideSpan) {
  const std::string table = "day,f\n20210131,1\n20210201,1\n";
  EXPECT_NEAR(integrate_input(table, "time = 'day'", "[0, 1]"), 1, 1e-11);
  EXPECT_NEAR(integrate_input(table, "time = 'day'", "[20210131, 20210201]"), 70, 1e-6);
}

TEST(TableFormats, ParsesUnambiguousThousandsSeparators) {
  for (const char* text : {"a,b\n\"1,234.5\",1\n\"2,000\",1\n", "a;b\n1.234,5;1\n2.000;1\n",
                           "a;b\n1\u00A0234,5;1\n2\u202F000;1\n", "a;b\n1'234.5;1\n2'000;1\n"})
    EXPECT_THAT(Table(text, "t.csv").parse_numbers(0, Table::MissingValuePolicy::reject),
                ElementsAre(1234.5, 2000));
  EXPECT_THAT(capture_input_error([] {
                std::ignore = Table("a;b\n1.234,5;1\n2.5;1\n", "t.csv").parse_numbers(0, {});
              }),
              HasSubstr("t.csv:3:1: '2.5' in the column 'a' is not a number"));
}

TEST(TableFormats, AmbiguousFormatsReportCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"time,mass\ns,t\n0,1\n4,8\n", "f.csv:1:1: this line and line 2 are both header candidates"},
      {"time,f\n0,1\n4,8\n\ntime,g\n0,2\n",
       "f.csv:5:1: this line is parsed as the header of a second"},
      {"time,f,note\n0,1,\"\n1,3,\"\n4,8,\n", "f.csv:2:1: a quote on this line closes in"},
      {"time,f,note\n0,1,\"a\nb\"\n4,x,\n", "f.csv:4:1: 'x' in the column 'f' is not a number"},
      {"time,f\n0,1\n4,8\n0,2\n4,9\n", "select one of several series with where"}};
  for (const auto& [table, message] : cases)
    EXPECT_THAT(capture_input_error([&] { integrate_input(table); }), HasSubstr(message));
}

TEST(TableFormats, SweepSkipsUnitsAndTotals) {
  const TemporaryDirectory directory;
  const auto read_sweep = [&](const std::string& table) {
    Recorder recorder;
    record_trajectories(parse_problem(constant_state_toml), recorder,
                        {.device = "cpu", .sweep_table = directory.write_file("s.csv", table)});
    return recorder.inputs;
  };
  EXPECT_THAT(read_sweep("case,u\n,kg\nlow,1\nhigh,4\nTotal,5\n"), ElementsAre(1, 4));
  EXPECT_THAT(read_sweep("case,u\nlow,1\nhigh,4\ntotal,9\n"), ElementsAre(1, 4, 9));
}

TEST(TableFormats, DataAndReferenceSupportWhereFilter) {
  const std::string table = "arm,time,u\n,d,mg\n1,4,7\n2,4,5\n2,0,3\n";
  const FitProblem fit(
      "data.where = 'arm == 2'\nparameters.k = 'normal(0, 1)'\n"
      "likelihood.u = 'normal(u + k, 1)'\n"
      "reference = {file = 'd.csv', where = 'arm == 2'}\ntime.save = 2\n" +
          constant_state_toml,
      table);
  const ObservationModel observation_model = build_inference_model(fit.problem).observations;
  EXPECT_THAT(observation_model.times, ElementsAre(0, 4));
  EXPECT_THAT(observation_model.columns.at(0).values, ElementsAre(3, 5));
  EXPECT_THAT(find_reference(fit.problem, build_model(fit.problem)).values, ElementsAre(3, 5));
}

TEST(TableFormats, RejectsReferenceWithoutValues) {
  const FitProblem fit("reference.file = 'd.csv'\n" + constant_state_toml, "time,u\n0,.\n4,.\n");
  EXPECT_THAT(capture_input_error([&] { find_reference(fit.problem, build_model(fit.problem)); }),
              HasSubstr("d.csv:1:1: the table has no value of a state or an output"));
}

const Table observation_table(
    "id,site id,kind,date,mm\n"
    "1,1,rain,01/02/2021,0.5\n"
    "2,1,Snow,02/02/2021,.\n"
    "3,2,rain,13/02/2021,2\n"
    "4,2,hail,01/03/2021,3\n"
    "5,3,Hail,02/03/2021,4\n",
    "t.csv");

Table filter_observations(const std::string& condition) {
  return filter_rows(observation_table, {condition, {"p.toml", 7, 10}}).table;
}

TEST(WhereFilter, SelectsRowsByNumbersLabelsAndDates) {
  const std::pair<const char*, std::vector<double>> cases[] = {
      {"`site id` == 1 and kind == 'rain'", {1}},
      {"\"rain\" != Kind", {2, 4, 5}},
      {"kind == 'snow' or 1 < 2*mm <= 6", {2, 3, 4}},
      {"not(mm > 1)", {1, 2}},
      {"date >= '2021-02-13'", {3, 4, 5}},
      {"kind == 'hail' and kind != 'Hail'", {4}}};
  for (const auto& [condition, expected] : cases)
    EXPECT_THAT(filter_observations(condition).parse_numbers(0, {}), ElementsAreArray(expected))
        << condition;
}

TEST(WhereFilter, ExcludedRowsDisambiguateDayMonthOrder) {
  EXPECT_THAT(filter_observations("id < 3").parse_times(3, {}),
              Pointwise(DoubleNear(1e-9), {0.0, 1.0}));
}

TEST(WhereFilter, InvalidConditionsReportLocationAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"id > 9", "p.toml:7:10: no row of t.csv satisfies 'id > 9'"},
      {"kind == rain", "t.csv:2:1: 'rain' in the column 'kind' is not a number"},
      {"id == 1 and knd == 'rain'", "there is no column 'knd', which p.toml:7 references"},
      {"id = 1", "p.toml:7:13: expected an operator"},
      {"kind == 'rain", "p.toml:7:18: expected a closing '"},
      {"kind < 'rain'", "p.toml:7:15: < is applied to text"},
      {"'rain'", "a string must be compared with one column"},
      {"kind == 'hail'",
       "t.csv:6:1: 'Hail' in the column 'kind' is an ambiguous match for 'hail'"}};
  for (const auto& [condition, message] : cases)
    EXPECT_THAT(capture_input_error([&] { filter_observations(condition); }), HasSubstr(message));
}

}  // namespace
}  // namespace plume::test
