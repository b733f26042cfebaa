#include "core/table_header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "core/dates.hpp"
#include "core/table_cells.hpp"
#include "core/text.hpp"

namespace plume {
namespace {

constexpr std::size_t max_preamble_records = 1000;
constexpr std::size_t max_header_records = 4;  // such as group names, names, units and statistics

using Records = std::span<const Record>;

Fields get_fields(std::string_view record, char separator) {
  Fields fields;
  split_fields(record, separator, fields);
  return fields;
}

// The table that starts at `row` with no header, if that is a row of two or more values.
std::optional<TableHeader> parse_headerless_table(Records records, std::size_t row) {
  const std::string_view text = records[row].text;
  char separator = detect_separator(text);
  // Without a header, whitespace is the separator if the commas could be decimal marks.
  if (separator == ',' && !text.contains(", ")) {
    const Fields tokens = get_fields(text, ' ');
    if (tokens.size() > 1 && std::ranges::all_of(tokens, is_value_cell)) separator = ' ';
  }
  const Fields cells = get_fields(text, separator);
  if (cells.size() < 2 || !is_value_cell(cells[0]) || is_possible_date(text) ||
      !std::ranges::all_of(cells,
                           [](auto cell) { return is_value_cell(cell) || is_missing_cell(cell); }))
    return std::nullopt;
  return TableHeader{records[row].line, row, separator, cells, /*has_names=*/false};
}

// `candidate` as the header of a table whose data start at `row`, if it can be one.
std::optional<TableHeader> parse_header(const Record& candidate, Records records, std::size_t row) {
  const char separator = detect_separator(candidate.text);
  Fields names = get_fields(candidate.text, separator);
  const Fields cells = get_fields(records[row].text, separator);
  if (names.empty() || is_data_row(names) || !is_data_row(cells)) return std::nullopt;
  // R omits the column of row names from the header.
  if (cells.size() == names.size() + 1 &&
      (records[row].text.starts_with('"') || (cells[0].size() == 10 && parse_date(cells[0]))))
    names.insert(names.begin(), "");
  return TableHeader{candidate.line, row, separator, names};
}

// Returns the valid header candidates for `row`, in order of preference: the last non-comment
// record above it, then the comment directly above it.
std::vector<TableHeader> parse_headers_above(Records records, std::size_t row) {
  std::vector<TableHeader> headers;
  if (records[row].is_comment()) return headers;
  std::size_t end = row;
  while (end > 0 && records[end - 1].is_comment()) --end;
  if (end > 0) {
    if (auto header = parse_header(records[end - 1], records, row)) headers.push_back(*header);
  }
  if (end < row) {  // as NumPy writes a header
    Record comment = records[row - 1];
    comment.text.remove_prefix(comment.text.find('#') + 1);
    if (auto header = parse_header(comment, records, row)) headers.push_back(*header);
  }
  return headers;
}

// A title that contains a number is classified as a data row, but a line of names follows it.
bool starts_with_title(const TableHeader& header, Records records) {
  const std::size_t next_row = header.first_row + 1;
  if (next_row == records.size() || records[next_row].is_comment()) return false;
  return !is_data_row(
             get_fields(records[next_row].text, detect_separator(records[next_row].text))) &&
         !std::ranges::all_of(get_fields(records[next_row - 1].text, header.separator),
                              is_value_cell);
}

std::optional<TableHeader> find_first_table(Records records) {
  std::optional<TableHeader> fallback;
  for (std::size_t row = 0; row < std::min(records.size(), max_preamble_records); ++row) {
    if (records[row].is_comment()) continue;
    for (const TableHeader& header : parse_headers_above(records, row)) {
      if (!starts_with_title(header, records)) return header;
      if (!fallback) fallback = header;
    }
    if (auto header = parse_headerless_table(records, row); header && !fallback) return header;
  }
  return fallback;
}

// For each column, the expected name that it has, or "". "t" and "date" map to "time".
// Trailing empty strings are removed.
std::vector<std::string> match_names(const Fields& names,
                                     const std::set<std::string>& expected_names) {
  std::vector<std::string> matches;
  for (const std::string_view name : names) {
    std::string normalised_name = normalise_keyword(name.substr(0, name.find('[')));
    if (!expected_names.contains(normalised_name) && normalised_name.starts_with("initial_"))
      normalised_name.erase(0, 8);
    if (!expected_names.contains(normalised_name)) normalised_name.clear();
    matches.push_back(normalised_name == "t" || normalised_name == "date" ? "time"
                                                                          : normalised_name);
  }
  while (!matches.empty() && matches.back().empty()) matches.pop_back();
  return matches;
}

class HeaderSearch {
 public:
  HeaderSearch(Records records, const std::vector<std::string>& expected_names,
               const std::string& source)
      : records_(records), source_(source) {
    for (const std::string_view name : expected_names) {
      expected_names_.insert(normalise_keyword(name.substr(0, name.find('['))));
    }
    expected_names_.erase("");
  }

  [[nodiscard]] TableHeader select_header() const {
    const std::optional<TableHeader> first_header = find_first_table(records_);
    if (!first_header)
      throw_input_error(
          {source_}, "found no rows of numbers, with or without a line of column names above them");
    TableHeader header = select_names(*first_header);
    // Metadata may parse as a separate table. A later table with more expected names replaces it.
    const std::size_t end = std::min(records_.size(), max_preamble_records);
    for (std::size_t row = header.first_row + 2; row < end; ++row) {
      if (records_[row].is_comment() || records_[row - 1].is_comment()) continue;
      const std::optional<TableHeader> later_header =
          parse_header(records_[row - 1], records_, row);
      if (!later_header) continue;
      const TableHeader candidate = select_names(*later_header);
      if (count_matches(candidate) > count_matches(header)) header = candidate;
    }
    return header;
  }

 private:
  [[nodiscard]] std::ptrdiff_t count_matches(const TableHeader& header) const {
    return std::ranges::count_if(match_names(header.names, expected_names_),
                                 [](const std::string& name) { return !name.empty(); });
  }

  // Unlike a title, `record` has as many fields as the first row of data.
  [[nodiscard]] bool spans_columns(const Record& record, const TableHeader& header) const {
    const std::string_view row = records_[header.first_row].text;
    return header.names.size() == get_fields(row, header.separator).size() ||
           (header.separator != ' ' && std::ranges::count(record.text, header.separator) ==
                                           std::ranges::count(row, header.separator));
  }

  // Returns the header candidate with the most expected names, among `lowest_header` and the
  // adjacent records above it. Throws InputError if tied candidates match different columns.
  [[nodiscard]] TableHeader select_names(TableHeader lowest_header) const {
    const std::size_t row = lowest_header.first_row;
    std::vector<TableHeader> candidates = {lowest_header};
    for (std::size_t index = row; lowest_header.has_names && index-- > 0;) {
      const Record& record = records_[index];
      if (record.line < lowest_header.line && !record.is_comment()) {
        const std::optional<TableHeader> header = parse_header(record, records_, row);
        if (!header || candidates.size() == max_header_records) break;
        if (header->separator == lowest_header.separator &&
            header->names.size() >= lowest_header.names.size() && spans_columns(record, *header))
          candidates.push_back(*header);
      }
      if (record.line <= lowest_header.line && record.follows_blank_line) break;
    }
    const auto get_match_count = [&](const TableHeader& header) { return count_matches(header); };
    const TableHeader& best_header = *std::ranges::max_element(candidates, {}, get_match_count);
    for (const TableHeader& other_header : candidates) {
      if (get_match_count(other_header) < get_match_count(best_header) ||
          match_names(other_header.names, expected_names_) ==
              match_names(best_header.names, expected_names_))
        continue;
      throw_input_error(
          {source_, other_header.line, 1},
          fmt::format(
              "this line and line {} are both header candidates; comment out the other with #",
              best_header.line));
    }
    return best_header;
  }

  Records records_;
  const std::string& source_;
  std::set<std::string> expected_names_;
};

}  // namespace

bool is_data_row(const Fields& fields) {
  return std::ranges::all_of(fields, is_missing_cell) || std::ranges::any_of(fields, is_value_cell);
}

TableHeader find_header(std::span<const Record> records,
                        const std::vector<std::string>& expected_names, const std::string& source) {
  return HeaderSearch(records, expected_names, source).select_header();
}

}  // namespace plume
