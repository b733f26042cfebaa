// Splits the text of a table into records, and a record into fields.
#pragma once

#include <string_view>
#include <vector>

namespace plume {

using Fields = std::vector<std::string_view>;

// One line, or several if a quoted field contains line breaks.
struct Record {
  std::string_view text;
  int line = 0;  // where it starts, from 1
  bool follows_blank_line = false;

  [[nodiscard]] bool is_comment() const;
};

// Omits records that contain only spaces, tabs, commas, semicolons, double quotes, backticks (a
// code fence) or the end-of-file byte 0x1A.
std::vector<Record> split_records(std::string_view text);

// The first of tab, semicolon, pipe and comma that separates fields in `record`, or else ' '.
char detect_separator(std::string_view record);

// Removes quotes, padding and trailing empty fields. The separator ' ' matches any sequence of
// spaces and tabs.
void split_fields(std::string_view record, char separator, Fields& fields);

}  // namespace plume
