// Finds a table's header among titles, metadata, group names and units.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/table_records.hpp"

namespace plume {

struct TableHeader {
  int line = 0;
  std::size_t first_row = 0;  // the index of the first record of data
  char separator = ',';
  Fields names;
  bool has_names = true;  // false: there is no header, and `names` holds the first row
};

// Throws InputError, which names `source`, if there is no table or if the header is ambiguous.
TableHeader find_header(std::span<const Record> records,
                        const std::vector<std::string>& expected_names, const std::string& source);

// Whether a record with these fields is a row of data, and not a line of names.
bool is_data_row(const Fields& fields);

}  // namespace plume
