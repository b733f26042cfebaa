#pragma once

#include "codegen/program.hpp"
#include "plume/solve.hpp"

namespace plume {

// A hash of every input that determines the result of `command`, except the hardware.
std::uint64_t compute_fingerprint(std::string_view command, const Problem& problem,
                                  const Model& model, const Program& program, Precision precision);

}  // namespace plume
