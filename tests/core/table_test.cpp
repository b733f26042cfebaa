#include "core/table.hpp"

#include <cmath>

#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Table, ParsesFormatVariantsIdentically) {
  for (const char* text :
       {"a,b\n1.5,-2\n3,4e1\n", "\uFEFFa,b\r\n1.5,-2\r\n3,40", "a, b\r1.5, -2\r3, 40\r",
        "a;b\n1,5;-2\n3;40\n", "a\tb\n1,5\t-2\n3\t40\n", "  a   b\n 1.5  -2  \n 3\t40\n",
        "\"a\",\"b\"\n\"1,5\",\"\u22122\"\n3,+40\n",
        "# a note\na,b\n# another\n1.5,-2\n\n,\n3,40\n,\n", "# a b\n1.5 -2\n3 40\n",
        "Runs of May\n\na,b\n1.5,-2\n3,40\n", "Sweep,,\nYear,2024,\na,b,\n1.5,-2,\n3,40,\n",
        "sep=;\na;b\n1,5;-2\n3;40\n", "\"a\" \"b\"\n\"1\" 1.5 -2\n\"2\" 3 40\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",3,40\n", ",a,b\n0,1.5,-2\n1,3,40\n"}) {
    const Table table(text, "t.csv");
    ASSERT_THAT(table.get_names(), ElementsAre("a", "b")) << text;
    EXPECT_THAT(table.parse_numbers(0, Table::MissingValuePolicy::reject), ElementsAre(1.5, 3))
        << text;
    EXPECT_THAT(table.parse_numbers(1, Table::MissingValuePolicy::reject), ElementsAre(-2, 40))
        << text;
  }
}

TEST(Table, SupportsSingleColumnDecimalCommasAndSubscriptedNames) {
  EXPECT_THAT(Table("a\n0,5\n2\n", "").parse_numbers(0, Table::MissingValuePolicy::reject),
              ElementsAre(0.5, 2));
  EXPECT_THAT(Table("k[1,2],b\n1,2\n", "").get_names(), ElementsAre("k[1,2]", "b"));
}

TEST(Table, MissingValuesBecomeNan) {
  const std::vector<double> column =
      Table("a,b\n1,\n2,NA\n3\n4,5\n", "").parse_numbers(1, Table::MissingValuePolicy::as_nan);
  EXPECT_THAT(column, ElementsAre(::testing::IsNan(), ::testing::IsNan(), ::testing::IsNan(), 5));
}

TEST(Table, RejectsAmbiguousOrMalformedInputWithLineNumber) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a\tb\n1\t2\n3\t1,234\n",
       "t.csv:3:1: the comma in '1,234' is ambiguous as a decimal or thousands separator"},
      {"a;b\n1,5;2\n3;1.234\n", "t.csv:2:1: '1,5' has a comma and '1.234' on line 3 a point"},
      {"a,b\n1,2\n\n3,4,5\n", "t.csv:4:1: this row has 3 cells, but the header on line 1 has 2"},
      {"a,b\n1,5,2\n", "this row has 3 cells"},
      {"a b\n1 2\n3\n", "t.csv:3:1: this row has 1 cells"},
      {"a,b\n1,2\n3,x\n", "t.csv:3:1: 'x' in the column 'b' is not a number"},

      {"b,a\n1,2\n#REF!,#DIV/0!\n", "t.csv:3:1: '#DIV/0!' in the column 'a' is not a number"},
      {"a,b\nNA,NA\n3,4\n", "t.csv:2:1: the column 'b' has no value"},
      {"a,b\n1,2\n3,\n", "t.csv:3:1: the column 'b' has no value"},
      {"1,2\n3,4,5\n", "t.csv:2:1: this row has 3 cells, but the first on line 1 has 2"},
      {"", "no rows of numbers"},
      {std::string("a\0,\0b\0", 6), "not UTF-8"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(capture_input_error([&, text = text] {
                  static_cast<void>(
                      Table(text, "t.csv").parse_numbers(1, Table::MissingValuePolicy::reject));
                }),
                HasSubstr(message));
  }
}

}  // namespace
}  // namespace plume::test
