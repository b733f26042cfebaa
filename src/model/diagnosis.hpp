// Input errors that identify the cause of an invalid value during evaluation.
#pragma once

#include <span>

#include "expression/interpreter.hpp"
#include "model/model.hpp"

namespace plume {

// Throws InputError if one of `roots` is NaN in one of `lanes` because a tabulated input was
// evaluated outside its range. If `states` is empty, checks only state-independent arguments.
void check_table_ranges(const Model& model, std::span<const NodeId> roots, double time,
                        std::span<const Lanes> states, std::span<const Lanes> inputs,
                        LaneSet lanes);

// Throws InputError for a negative `lag`. A negative `realisation` means an unspecified one.
[[noreturn]] void throw_negative_lag_error(const Model& model, const Delay& delay, double lag,
                                           std::int64_t realisation);

}  // namespace plume
