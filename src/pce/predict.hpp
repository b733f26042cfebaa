#pragma once

#include "core/table.hpp"
#include "plume/surrogate.hpp"

namespace plume {

// Returns the rows of `table` as [point][input]. Throws InputError with the source location.
std::vector<double> read_points(const Table& table, const Surrogate& surrogate);

}  // namespace plume
