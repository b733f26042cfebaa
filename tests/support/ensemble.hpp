// Test helpers that construct problems, solve them and inspect the results.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "plume/solve.hpp"
#include "support/temporary_directory.hpp"

namespace plume::test {

// A sink that stores every trajectory in memory.
class Recorder : public Sink {
 public:
  void begin_output(const Shape& result_shape) override { shape = result_shape; }
  void consume_chunk(const Chunk& chunk) override;

  [[nodiscard]] double get_value(std::int64_t realisation, std::size_t time_index,
                                 std::size_t variable_index) const {
    return values[(realisation * shape.times.size() + time_index) * shape.variables.size() +
                  variable_index];
  }
  [[nodiscard]] std::vector<double> get_column(std::size_t time_index,
                                               std::size_t variable_index) const;

  Shape shape;
  std::vector<double> values;  // [realisation][time][variable]
  std::vector<double> inputs;  // [realisation][input]
  std::vector<Status> status;
  std::vector<double> valid_until;
};

// Returns a problem with the single state u. `extra_toml` is appended inside the [time] table.
Problem make_scalar_problem(const std::string& equation, const std::string& initial_value,
                            const std::string& span, const std::string& extra_toml = "");

Problem load_example(const std::string& name);

// Returns `problem` with `settings` applied, each as key=value: {"steps=10", "method=uniform"}.
Problem override_settings(Problem problem, const std::vector<std::string>& settings);

RunOptions make_cpu_options();
Result record_trajectories(const Problem& problem, Recorder& recorder,
                           RunOptions options = make_cpu_options());

// Returns the statistics of variable `variable_index` at the last save time.
const Statistics& get_final_statistics(const Result& result, std::size_t variable_index = 0);

// Returns the message of the InputError that `callback` throws. Fails the test if none is thrown.
std::string capture_input_error(const std::function<void()>& callback);

// Returns true if the shorter vector is non-empty and is a bitwise prefix of the longer one.
bool is_bitwise_equal(const std::vector<double>& a, const std::vector<double>& b);

// Returns PLUME_TEST_ROOT, the root of a test bundle, if it is set; otherwise the source directory.
std::filesystem::path get_source_root();

}  // namespace plume::test
