#include <fmt/format.h>

#include <numbers>

#include "model/model.hpp"
#include "support/ensemble.hpp"

namespace plume::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* sir_toml = R"([parameters]
beta = 0.22
gamma = 0.1

[initial]
S = 0.99
I = 0.01

[equations]
S = "-beta*S*I"
I = "beta*S*I - gamma*I"

[time]
span = [0, 10]
)";

std::string edit_problem_text(const std::string& old_text, const std::string& new_text) {
  std::string text = sir_toml;
  return old_text.empty() ? text + new_text
                          : text.replace(text.find(old_text), old_text.size(), new_text);
}

Model parse_model(const std::string& text) { return build_model(parse_problem(text, "sir.toml")); }

TEST(ProblemFile, ErrorsReportLocationAndCause) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"- gamma*I", "- gama*I",
       "sir.toml:11:17: unknown name 'gama' in the equation for I; did you mean 'gamma'?"},
      {"I = 0.01\n", "", "sir.toml:10:1: the state I has no initial value"},
      {"I = 0.01", "i = 0.01",
       "sir.toml:7:1: the initial value of i is specified, but there is no equation for it; did "
       "you "
       "mean 'I'?"},
      {"", "[definitions]\na = 'b'\nb = '2*a'",
       "circular definition: the definition of a depends on the definition of b depends on the "
       "definition of "
       "a"},
      {"0.22", "'normal(1, -0.1)'",
       "sir.toml:2:9: invalid distribution 'normal(1, -0.1)' in the parameter beta: the sd cannot "
       "be "
       "negative"},
      {"0.22", "'truncated(uniform(0, 1), 2, 3)'", "zero probability between 2 and 3"},
      {"0.22", "'2*normal(1, 1)'", "cannot be part of an expression"},
      {"0.22", "'uniform(1)'", "uniform(lo, hi) takes 2 arguments, but has 1"},
      {"0.22", "'S'", "time or a state is used in the parameter beta"},
      {"0.22", "'0/0'", "the value is not a number"},
      {"0.22", "0,22", "the decimal separator is '.'"},
      {"0.22", "2*pi", "write an expression in ASCII double quotes"},
      {"beta = ", "β = ", "requires quotes, as in \"β\" = ..."},
      {"beta = ", "t = ", "sir.toml:2:1: the name 't' is reserved"},
      {"beta = ", "'a b' = ", "'a b' is not a name"},
      {"beta = ", "S = ", "the name 'S' is already used by the parameter S"},
      {"-beta*S*I", "-beta*S*(I",
       "sir.toml:10:16: expected an operator or ')' in the equation for S, but found the end of "
       "the expression"},
      {"-beta*S*I", "2S",
       "expected an operator such as + - * / ^ in the equation for S, but found 'S'"},
      {"-beta*S*I", "beta(S)",
       "'beta' is a value, not a function, in the equation for S; to multiply, write beta*(...)"},
      {"-beta*S*I", "sine(S)", "unknown function 'sine' in the equation for S; did you mean"},
      {"-beta*S*I", "1e999", "a number from 1e-308 to 1e308"},
      {"[equations]", "[equation]",
       "sir.toml:9:2: unknown table 'equation'; did you mean 'equations'?"},
      {"", "save = [1, 11]", "sir.toml:15:12: the saved time 11 is outside time.span [0, 10]"},
      {"", "save = 0.5", "save must be a count of times"},
      {"span = [0, 10]", "span = 10", "span must be a list of two values"},
      {"span = [0, 10]", "span = [0, inf]", "the value is inf in time.span"},
      {"span = [0, 10]", "", "time.span is missing"},
      {"", "[solver]\ntolerence = 1e-3",
       "sir.toml:16:1: unknown key 'tolerence' in [solver]; did you mean 'tolerance'?"},
      {"", "[solver]\ntolerance = 1e-3\nsteps = 10", "either steps or tolerance"},
      {"", "[solver]\nrealisations = 0", "realisations must be from 1 to"},
      {"", "[solver]\nseed = -1", "seed must be an integer"},
      {"", "[solver]\nmethod = 'uniforn'", "did you mean 'uniform'?"},
      {"", "[solver]\nalpha = 3", "require method"}};
  for (const auto& [old_text, new_text, message] : cases) {
    EXPECT_THAT(
        capture_input_error([text = edit_problem_text(old_text, new_text)] { parse_model(text); }),
        HasSubstr(message));
  }
}

TEST(ProblemFile, RejectsInputExceedingLimits) {
  EXPECT_THAT(capture_input_error([] {
                parse_model(edit_problem_text("-beta*S*I", std::string(100'000, '(') + "S"));
              }),
              HasSubstr("maximum nesting depth of 200"));
  EXPECT_THAT(capture_input_error([] {
                parse_model(edit_problem_text("-beta*S*I", std::string(100'000, '-') + "S"));
              }),
              HasSubstr("maximum nesting depth of 200"));
  EXPECT_THAT(capture_input_error([] {
                parse_model(edit_problem_text("-beta*S*I", "sum(j, 1, 1e9, sum(k, 1, 1e9, 1))"));
              }),
              HasSubstr("limit of 2000000 operations"));
  EXPECT_THAT(
      capture_input_error([] {
        parse_model(edit_problem_text("", "[indices]\ni = [1, 1e9]\n[outputs]\n'y[i]' = 1"));
      }),
      HasSubstr("more than 1000000 elements"));
  std::string definition_chain = "[definitions]\nd5000 = 1\n";
  for (int i = 0; i < 5000; ++i) definition_chain += fmt::format("d{} = 'd{} + 1'\n", i, i + 1);
  EXPECT_THAT(capture_input_error([&] { parse_model(edit_problem_text("", definition_chain)); }),
              HasSubstr("maximum depth of forward references"));
}

TEST(ProblemFile, RejectsEveryKindOfDeepTomlNesting) {
  const auto repeat_text = [](std::string_view fragment, int repeat_count) {
    std::string text;
    for (int i = 0; i < repeat_count; ++i) text += fragment;
    return text;
  };
  const std::string dotted_key = repeat_text("a.", 100'000) + "a";
  for (const std::string& text :
       {dotted_key + " = 1", "[" + dotted_key + "]", "[[" + dotted_key + "]]",
        "x = {" + dotted_key + " = 1}", repeat_text("'a' . ", 100'000) + "a = 1",
        "x = " + repeat_text("[", 100'000),
        "x = " + repeat_text("{" + repeat_text("a.", 150) + "a = ", 150),
        R"(x = {a = """\"""""", b = '\', )" + dotted_key + " = 1}"}) {
    EXPECT_THAT(capture_input_error([&] { parse_problem("\n" + text, "p.toml"); }),
                ::testing::ContainsRegex("^p.toml:2:[0-9]+: .* maximum nesting depth of 200"));
  }
  const std::string shallow_toml = "# " + repeat_text("[.", 300) + "\n[definitions]\nd = '" +
                                   repeat_text("0.5 + ", 300) + "1'\ne = [" +
                                   repeat_text("0.5, ", 300) + "]\n";
  EXPECT_EQ(parse_problem(edit_problem_text("", shallow_toml)).definitions.size(), 301);
}

TEST(ProblemFile, VariablesPreserveFileOrder) {
  EXPECT_THAT(parse_model(edit_problem_text("", "[outputs]\nz = 'S'\na = 'z + I'"))
                  .output.variables.elements,
              ElementsAre("S", "I", "z", "a"));
}

TEST(ProblemFile, NormalisesEncodingCaseAndKeyVariants) {
  const Problem problem = parse_problem(
      "\xEF\xBB\xBF# A title\r\n\r\n[Equations]\r\nu = '\u2212Sin(u)'\r\n[INITIAL]\r\nu = "
      "1\r\n[Time]\r\nSpan = [0, '2*pi']\r\nSave = 3.0\r\n"
      "[solver]\r\nRealizations = 1e3\r\nMethod = 'Squared_Exponential'\r\nlength-scale = "
      "'1.5'\r\n");
  EXPECT_EQ(problem.settings.realisation_count, 1000);
  EXPECT_EQ(problem.settings.method, Method::squared_exponential);
  EXPECT_THAT(problem.settings.length_scales, ElementsAre(1.5));
  EXPECT_THAT(build_model(problem).output.times,
              ElementsAre(0, std::numbers::pi, 2 * std::numbers::pi));
}

TEST(ProblemFile, SaveTimesAreRoundedAndSortedInIntegrationOrder) {
  EXPECT_EQ(build_model(make_scalar_problem("1", "0", "[0, 1]", "save = 11")).output.times[3], 0.3);
  EXPECT_THAT(
      build_model(make_scalar_problem("1", "0", "[1, -1]", "save = [0, 0.5, 0, -1]")).output.times,
      ElementsAre(0.5, 0, -1));
  EXPECT_THAT(build_model(make_scalar_problem("1", "0", "[0, 2]", "save = 1")).output.times,
              ElementsAre(2));
}

TEST(ProblemFile, InitialValuesMayReferenceParametersStatesAndStartTime) {
  const Model model = parse_model(
      "parameters.N = 100\ndefinitions.rest = 'N - I'\ninitial = { S = 'rest', I = 't + 1' }\n"
      "equations = { S = 'rest', I = 0 }\ntime.span = [2, 3]");
  EXPECT_EQ(model.graph[model.system.initial[0]].value, 97);
  EXPECT_EQ(model.graph[model.system.derivatives[0]].dependencies, state_dependency);
}

TEST(ProblemFile, SetReplacesParametersAndInitialValues) {
  Problem problem = parse_problem(sir_toml);
  problem.set("beta", "uniform(0, 1)");
  problem.set(" S ", "2*gamma");
  const Model model = build_model(problem);
  EXPECT_THAT(model.inputs.names.elements, ElementsAre("beta"));
  EXPECT_EQ(model.graph[model.system.initial[0]].value, 0.2);
  EXPECT_THAT(capture_input_error([&] { problem.set("gama", "1"); }),
              HasSubstr("did you mean 'gamma'?"));
}

TEST(ProblemFile, OverridesClearConflictingSettings) {
  const Settings settings =
      override_settings(load_example("sources/lecture_lorenz"), {"method=auto", "tolerance=1e-4"})
          .settings;
  EXPECT_FALSE(settings.step_count || settings.alpha || !settings.length_scales.empty());
  EXPECT_EQ(settings.realisation_count, 100);
}

}  // namespace
}  // namespace plume::test
