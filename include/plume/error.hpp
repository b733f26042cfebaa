/// @file
/// Exception types.
#pragma once

#include <stdexcept>

namespace plume {

/// The run produced no result. what() gives the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The problem, the settings or the system configuration is invalid or exceeds a limit.
class InputError : public Error {
 public:
  using Error::Error;
};

}  // namespace plume
