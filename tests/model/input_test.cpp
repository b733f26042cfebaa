// Tests of tabulated inputs, including tables with dates or without a header.
#include <fmt/format.h>
#include <rapidcheck.h>

#include <cmath>

#include "core/table.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Solves u' = `equation` from u = 0, with the input f read from `table`.
Result integrate_table(const std::string& table, const std::string& input_toml,
                       const std::string& span = "[0, 4]", const std::string& equation = "f(t)",
                       const std::string& extra_toml = "") {
  const TemporaryDirectory directory;
  directory.write_file("f.csv", table);
  return solve(read_problem(directory.write_file(
                   "p.toml", fmt::format("initial.u = 0\nequations.u = '{}'\ntime.span "
                                         "= {}\ninputs.f = {{file = 'f.csv'{}}}\n{}",
                                         equation, span, input_toml, extra_toml))),
               make_cpu_options());
}

const std::string basic_table = "time,f\n0,1\n1,3\n3,2\n4,8\n";

TEST(Inputs, EachInterpolationIntegratesExactly) {
  EXPECT_NEAR(get_final_statistics(integrate_table(basic_table, "")).mean, 12, 1e-11);
  EXPECT_NEAR(get_final_statistics(integrate_table(basic_table, ", interpolation = 'step'")).mean,
              9, 1e-11);
  // Hermite's rule, with the slopes 17/6, 0, 0 and 49/6 of the monotone cubic.
  EXPECT_NEAR(get_final_statistics(integrate_table(basic_table, ", interpolation = 'smooth'")).mean,
              12 + (17.0 - 49.0) / 72, 1e-5);
  EXPECT_NEAR(get_final_statistics(
                  integrate_table(basic_table, "", "[0, 4]", "f(t)", "solver.method = 'uniform'"))
                  .mean,
              12, 0.03);
}

TEST(Inputs, SupportsShiftedTimeStateArgumentAndExtrapolation) {
  EXPECT_NEAR(
      get_final_statistics(integrate_table(basic_table, ", outside = 'hold'", "[-1, 5]")).mean, 21,
      1e-10);
  EXPECT_NEAR(
      get_final_statistics(integrate_table(basic_table, ", outside = 'zero'", "[0, 9]", "f(t - 2)"))
          .mean,
      12, 1e-10);
  EXPECT_NEAR(
      get_final_statistics(integrate_table(basic_table, "", "[0, 9]", "if(t < 3, f(t), 0)")).mean,
      7, 1e-10);
  EXPECT_NEAR(get_final_statistics(integrate_table(basic_table, "", "[0, 0.5]", "f(u)")).mean,
              (std::exp(1) - 1) / 2, 1e-5);
  EXPECT_NEAR(get_final_statistics(integrate_table(basic_table, "", "[4, 0]")).mean, -12, 1e-11);
}

TEST(Inputs, TableFormatVariantsGiveSameResult) {
  const std::pair<const char*, const char*> cases[] = {
      {"0 1 \n1 3 \n3 2 \n4 8 \n", ""},
      {"Rain gauge no. two\n\n0;1,0\n1;3,0\n3;2,0\n4;8,0\n", ""},
      {"0 1,0\n1 3,0\n3 2,0\n4 8,0\n", ""},
      {"9,0,1\n9,1,3\n9,3,2\n9,4,8\n", ", time = 2, column = 3"},
      {"# x-Time,other,F\r0,NaN,1\r1,5,3\r2,5,NaN\r3,NaN,2\r4,5,8\r", ", time = 'x-time'"},
      {"# a note\nYear, f\n0, 1.0\n1, 3.0\n3, 2.0\n4, 8.0\n", ", time = 'year'"},
      {"## R\n\"f\" \"g\"\n\"1978-02-27\" 1 0\n\"1978-02-28\" 3 0\n\"1978-03-02\" 2 "
       "0\n\"1978-03-03\" 8 0\n",
       ""},
      {"\xEF\xBB\xBF"
       "Date;mm\r\n28.02.2020;1\r\n29.02.2020;3\r\n;\r\n02.03.2020;2\r\n03.03.2020;8\r\n",
       ""}};
  for (const auto& [table, input_toml] : cases)
    EXPECT_NEAR(get_final_statistics(integrate_table(table, input_toml)).mean, 12, 1e-11) << table;
}

TEST(Inputs, DatedTablesShareOneOrigin) {
  const TemporaryDirectory directory;
  directory.write_file("a.csv", "date,a\n2020-01-03,1\n2020-01-09,1\n");
  directory.write_file("b.csv", "date,b\n2020-01-01,0\n2020-01-09,8\n");
  const auto compute_final_mean = [&](const std::string& time_toml) {
    return get_final_statistics(solve(read_problem(directory.write_file(
                                          "p.toml",
                                          "initial.u = 0\nequations.u = 'a(t)*b(t)'\ninputs = "
                                          "{a = 'a.csv', b = 'b.csv'}\n" +
                                              time_toml)),
                                      make_cpu_options()))
        .mean;
  };
  EXPECT_NEAR(compute_final_mean("time.span = [2, 8]"), 30, 1e-10);
  EXPECT_NEAR(compute_final_mean("time = {span = [0, 6], origin = 2020-01-03}"), 30, 1e-10);
}

TEST(Inputs, RejectsInvalidTablesWithFileAndLine) {
  const auto capture_error_message = [](const auto&... arguments) {
    return capture_input_error([&] { integrate_table(arguments...); });
  };
  EXPECT_THAT(
      capture_error_message(basic_table, "", "[0, 5]"),
      AllOf(HasSubstr("p.toml:4:8: the input f is evaluated after 4"), HasSubstr("f.csv:5")));
  EXPECT_THAT(capture_error_message(basic_table, "", "[0, 4]", "f(t - 1)"),
              AllOf(HasSubstr("evaluated at -1"), HasSubstr("f.csv:2")));
  EXPECT_THAT(capture_error_message(basic_table, "", "[0, 5]", "max(0, f(t)) + (f(t) > 1)"),
              HasSubstr("evaluated after 4"));
  EXPECT_THAT(capture_error_message(basic_table, "", "[0, 9]", "f(u)"),
              HasSubstr("evaluated after 4"));
  EXPECT_THAT(capture_error_message(basic_table, "", "[0, 9]", "1", "outputs.y = 'u*f(t)'"),
              HasSubstr("evaluated at 4.005"));
  EXPECT_THAT(capture_error_message("time,f\n0,1\n3,3\n1,2\n4,8\n", ""),
              HasSubstr("f.csv:4:1: the time 1 follows 3 on line 3"));
  EXPECT_THAT(capture_error_message("time,f\n0,1\n1,3\n1,2\n4,8\n", ""),
              HasSubstr("f.csv:4:1: the time 1 is repeated from line 3"));
  EXPECT_THAT(capture_error_message("time,f\n0,1\n,3\n4,8\n", ""),
              HasSubstr("f.csv:3:1: the column 'time' has no value"));
  EXPECT_THAT(capture_error_message(basic_table, ", column = 'rain'"),
              AllOf(HasSubstr("f.csv:1:1: there is no column 'rain'"), HasSubstr("p.toml:4")));
  EXPECT_THAT(capture_error_message("0 1\n4 8\n", ", column = 'rain'"), HasSubstr("has no header"));
  EXPECT_THAT(capture_error_message("t,f,f\n0,1,1\n4,8,9\n", ""),
              HasSubstr("two columns are named"));
  EXPECT_THAT(capture_error_message(basic_table, ", interpolation = 'cubic'"),
              HasSubstr("linear, step, smooth"));
}

std::vector<double> parse_dates_as_days(const std::string& first_date,
                                        const std::string& second_date) {
  return Table(fmt::format("date\tx\n{}\t1\n{}\t2\n", first_date, second_date), "t.csv")
      .parse_times(0, {});
}

TEST(Dates, ParsesCommonFormats) {
  const std::pair<const char*, const char*> date_pairs[] = {
      {"2019-12-31", "2020-03-01"},
      {"2019/12/31", "2020/3/1"},
      {"31.12.2019", "1.3.2020"},
      {"31/12/2019", "01/03/2020"},
      {"12/31/2019", "3/1/2020"},
      {"12/31/19", "3/1/20"},
      {"31-Dec-2019", "01-Mar-2020"},
      {"31-Dec-19", "1-Mar-20"},
      {"December 31, 2019", "March 1, 2020"},
      {"31 dec 2019", "1 mar 2020"},
      {"20191231", "20200301"},
      {"2019-12-31T06:00:00Z", "2020-03-01T08:00+02:00"},
      {"12/31/2019 1:30 PM", "3/1/2020 13:30"}};
  for (const auto& [first_date, second_date] : date_pairs)
    EXPECT_THAT(parse_dates_as_days(first_date, second_date), ElementsAre(0, 61)) << first_date;
  EXPECT_THAT(parse_dates_as_days("2020-01-01 00:00:00", "2020-01-02 06:00:00"),
              ElementsAre(0, 1.25));
}

TEST(Dates, RejectsAmbiguousOrInvalidDates) {
  EXPECT_THAT(capture_input_error([] { parse_dates_as_days("01/01/2020", "01/02/2020"); }),
              HasSubstr("t.csv:3:1: the date '01/02/2020' has an ambiguous day and month order"));
  EXPECT_THAT(capture_input_error([] { parse_dates_as_days("2021-02-28", "2021-02-29"); }),
              HasSubstr("t.csv:3:1: '2021-02-29' in the column 'date' is not a date"));
  EXPECT_THAT(capture_input_error([] { parse_dates_as_days("2021-02-28", "17"); }),
              HasSubstr("t.csv:3:1"));
}

TEST(Dates, MatchesCLibraryCalendar) {
  EXPECT_TRUE(rc::check([] {
    const int day_count = *rc::gen::inRange(0, 40'000);
    const std::time_t seconds = std::time_t{86400} * day_count;
    std::tm date{};
    char text[32];
    std::strftime(text, sizeof text, *rc::gen::element("%F", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"),
                  gmtime_r(&seconds, &date));
    RC_ASSERT(parse_dates_as_days("1970-01-01", text)[1] == day_count);
  }));
}

}  // namespace
}  // namespace plume::test
