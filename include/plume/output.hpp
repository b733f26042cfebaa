/// @file
/// The interface of the output files of pce() and infer().
#pragma once

#include "plume/problem.hpp"

namespace plume {

/// An output file that is written from one complete result.
/// @tparam ResultType PceResult or InferResult.
template <class ResultType>
class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  /// Removes the temporary file, unless commit_output() was called.
  virtual ~Output() = default;

  /// Writes `result`, which was computed for `problem`, to a temporary file.
  /// @throws Error If the file cannot be written.
  virtual void write_result(const Problem& problem, const ResultType& result) = 0;
  /// Atomically replaces the target file with the temporary file.
  /// @throws Error If the file cannot be closed or renamed.
  virtual void commit_output() = 0;
};

}  // namespace plume
