// CSV formatting helpers. Numbers use the shortest representation that round-trips.
#pragma once

#include <oneapi/tbb/parallel_for.h>

#include <charconv>
#include <cmath>
#include <string>
#include <vector>

#include "core/pending_file.hpp"
#include "io/coordinates.hpp"

namespace plume::csv {

// `name` consists of letters, digits and subscripts, so it cannot start a spreadsheet formula, and
// needs quotes only if it contains a comma, as in x[1,2].
inline std::string quote_field(const std::string& name) {
  return name.find(',') == std::string::npos ? name : '"' + name + '"';
}

// Appends `value` and `terminator`. NaN is written as an empty field.
template <class T>
void append_number(std::string& text, T value, char terminator) {
  char digits[32];
  if (!std::isnan(value))
    text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  text += terminator;
}

// The coordinate and variable columns of a long-format file. Each field ends in a comma.
struct LabelColumns {
  explicit LabelColumns(const NameList& variables) : coordinate_fields(variables.size()) {
    const std::vector<Axis> axes = get_spatial_axes(variables);
    for (std::size_t axis_index = 0; axis_index < axes.size(); ++axis_index) {
      coordinate_header += axes[axis_index].name + ',';
      for (std::size_t i = 0; const double value : get_coordinates(variables, axis_index))
        append_number(coordinate_fields[i++], value, ',');
    }
    for (const ArrayInfo& array : variables.arrays) {
      for (std::size_t i = array.offset; i < array.offset + array.size; ++i)
        row_labels.push_back(coordinate_fields[i] +
                             quote_field(axes.empty() ? variables.elements[i] : array.name) + ',');
    }
  }

  std::string coordinate_header;               // the axis names
  std::vector<std::string> coordinate_fields;  // per element: its coordinates
  std::vector<std::string> row_labels;         // per element: its coordinates and variable name
};

// Calls format_record(index, text) in parallel, and writes the records in index order.
template <class FormatRecord>
void write_records(PendingFile& file, std::int64_t record_count, std::size_t numbers_per_record,
                   FormatRecord format_record) {
  const auto records_per_task =
      static_cast<std::int64_t>(std::max<std::size_t>(1, 8192 / numbers_per_record));
  std::vector<std::string> buffers(records_per_task == 1 ? 8 : 64);
  for (std::int64_t first_record = 0; first_record < record_count;
       first_record += records_per_task * std::ssize(buffers)) {
    tbb::parallel_for(std::int64_t{0}, std::ssize(buffers), [&](std::int64_t task_index) {
      std::string text = std::move(buffers[task_index]);
      text.clear();
      for (std::int64_t i = first_record + task_index * records_per_task;
           i < std::min(first_record + (task_index + 1) * records_per_task, record_count); ++i)
        format_record(i, text);
      buffers[task_index] = std::move(text);
    });
    for (const std::string& text : buffers) file.append_bytes(text);
  }
}

}  // namespace plume::csv
