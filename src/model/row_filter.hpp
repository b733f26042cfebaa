// The key `where`, which selects rows of a table by a condition on its columns.
#pragma once

#include <set>

#include "core/table.hpp"

namespace plume {

struct FilteredTable {
  Table table;
  std::set<std::size_t> filter_columns;  // the indices of the columns that the condition reads
};

// An empty `condition` selects every row. Throws InputError, also if no row is selected.
FilteredTable filter_rows(const Table& table, const Formula& condition);

}  // namespace plume
