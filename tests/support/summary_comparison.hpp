#pragma once

#include <cmath>

#include "support/ensemble.hpp"

namespace plume::test {

// Expects equal lengths, bitwise equal counts and quantiles, and means and sds that differ by at
// most relative_tolerance * max(|mean|, sd).
inline void expect_same_summary(const Result& actual, const Result& expected,
                                double relative_tolerance) {
  const auto collect_fields = [](const Result& result, auto... fields) {
    std::vector<double> values;
    for (const auto* cells : {&result.summary, &result.stop_summary}) {
      for (const Statistics& cell : *cells)
        (values.push_back(static_cast<double>(cell.*fields)), ...);
    }
    return values;
  };
  ASSERT_EQ(actual.summary.size(), expected.summary.size());
  ASSERT_EQ(actual.stop_summary.size(), expected.stop_summary.size());
  const auto collect_exact_fields = [&](const Result& result) {
    return collect_fields(result, &Statistics::lower_quantile, &Statistics::median,
                          &Statistics::upper_quantile, &Statistics::count);
  };
  EXPECT_TRUE(is_bitwise_equal(collect_exact_fields(actual), collect_exact_fields(expected)));
  const std::vector<double> actual_moments =
      collect_fields(actual, &Statistics::mean, &Statistics::sd);
  const std::vector<double> expected_moments =
      collect_fields(expected, &Statistics::mean, &Statistics::sd);
  for (std::size_t i = 0; i < actual_moments.size(); ++i) {
    const double magnitude =
        std::fmax(std::abs(expected_moments[i / 2 * 2]), expected_moments[i / 2 * 2 + 1]);
    ASSERT_THAT(actual_moments[i], ::testing::NanSensitiveDoubleNear(
                                       expected_moments[i],
                                       std::isnan(magnitude) ? 0 : relative_tolerance * magnitude));
  }
  EXPECT_EQ(std::tuple(actual.failed_count, actual.stopped_count, actual.refined_count,
                       actual.first_failure_time),
            std::tuple(expected.failed_count, expected.stopped_count, expected.refined_count,
                       expected.first_failure_time));
}

// Returns a problem whose realisations fail at times distributed over the span, so that the last
// save times have few or no finite values.
inline Problem make_failing_problem(int realisation_count) {
  return override_settings(make_scalar_problem("sqrt(k - t)", "normal(0, 1)", "[0, 1.1]",
                                               "save = 12\n[parameters]\nk = 'uniform(0, 1.02)'"),
                           {"steps=30", "realisations=" + std::to_string(realisation_count)});
}

}  // namespace plume::test
