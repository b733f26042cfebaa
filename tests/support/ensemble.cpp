#include "support/ensemble.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace plume::test {

void Recorder::consume_chunk(const Chunk& chunk) {
  EXPECT_EQ(chunk.first_index, std::ssize(status));
  for (std::int64_t member = 0; member < chunk.realisation_count; ++member) {
    for (std::size_t row = 0; row < shape.times.size() * shape.variables.size(); ++row) {
      values.push_back(chunk.values[row * chunk.stride + member]);
    }
    for (std::size_t row = 0; row < shape.inputs.size(); ++row)
      inputs.push_back(chunk.inputs[row * chunk.stride + member]);
    status.push_back(chunk.status[member]);
    valid_until.push_back(chunk.valid_until[member]);
  }
}

std::vector<double> Recorder::get_column(std::size_t time_index, std::size_t variable_index) const {
  std::vector<double> column_values;
  for (std::int64_t i = 0; i < shape.realisation_count; ++i)
    column_values.push_back(get_value(i, time_index, variable_index));
  return column_values;
}

Problem make_scalar_problem(const std::string& equation, const std::string& initial_value,
                            const std::string& span, const std::string& extra_toml) {
  return parse_problem(
      fmt::format("[equations]\nu = \"{}\"\n[initial]\nu = \"{}\"\n[time]\nspan = {}\n{}", equation,
                  initial_value, span, extra_toml),
      "test.toml");
}

Problem load_example(const std::string& name) {
  return read_problem(get_source_root() / "examples" / (name + ".toml"));
}

Problem override_settings(Problem problem, const std::vector<std::string>& settings) {
  Settings overrides;
  for (const std::string& setting : settings)
    overrides.set_value(setting.substr(0, setting.find('=')),
                        setting.substr(setting.find('=') + 1));
  problem.settings.apply_overrides(overrides);
  return problem;
}

RunOptions make_cpu_options() { return {.device = "cpu"}; }

Result record_trajectories(const Problem& problem, Recorder& recorder, RunOptions options) {
  options.sinks.push_back(&recorder);
  return solve(problem, options);
}

const Statistics& get_final_statistics(const Result& result, std::size_t variable_index) {
  return result.at(result.shape.times.size() - 1, variable_index);
}

std::string capture_input_error(const std::function<void()>& callback) {
  try {
    callback();
  } catch (const InputError& error) {
    return error.what();
  }
  ADD_FAILURE() << "expected an InputError, but none was thrown";
  return {};
}

bool is_bitwise_equal(const std::vector<double>& a, const std::vector<double>& b) {
  const std::size_t common_size = std::min(a.size(), b.size());
  return common_size > 0 && std::memcmp(a.data(), b.data(), common_size * sizeof(double)) == 0;
}

std::filesystem::path get_source_root() {
  const char* bundle_root = std::getenv("PLUME_TEST_ROOT");
  return bundle_root != nullptr ? bundle_root : PLUME_SOURCE_DIR;
}

}  // namespace plume::test
