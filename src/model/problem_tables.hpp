// The column names that a problem expects in its tables, and access to its data table.
#pragma once

#include "model/model.hpp"

namespace plume {

// The names that the column of times may have, given the key `time`, which may be empty.
Table::Names list_time_names(const Formula& time);

// The names, without subscripts, that a sweep's columns may have.
Table::Names list_sweep_names(const Problem& problem);

// The selected rows of the table in [data]. Throws InputError.
Table open_data_table(const Problem& problem);

}  // namespace plume
