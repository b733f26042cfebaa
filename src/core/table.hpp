// Reads delimited text tables. docs/tables.md specifies the accepted formats.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/table_cells.hpp"
#include "plume/problem.hpp"

namespace plume {

class Table {
 public:
  enum class MissingValuePolicy : std::uint8_t { reject, as_nan };
  using Names = std::vector<std::string>;

  // These throw InputError. `expected_names` are the columns that the caller will look for. They
  // distinguish the header from an adjacent line of units or group names.
  static Table read_table(const std::filesystem::path& file, const Names& expected_names);
  // Uses problem.tables[file] if it exists, and otherwise reads `file`.
  static Table open_table(const Problem& problem, const std::filesystem::path& file,
                          const Names& expected_names);
  Table(std::string text, std::string source, const Names& expected_names = {});

  // A view of the rows with these indices. It shares the cells with this table.
  [[nodiscard]] Table select_rows(std::span<const std::int64_t> indices) const;

  [[nodiscard]] const std::vector<std::string>& get_names() const { return names_; }
  [[nodiscard]] std::int64_t get_row_count() const { return std::ssize(rows_); }
  [[nodiscard]] const SourceLocation& get_header_location() const { return header_location_; }
  [[nodiscard]] SourceLocation get_row_location(std::int64_t row) const {
    return {header_location_.source, rows_[row].line, 1};
  }

  // Returns the cell text without quotes and padding. Empty for an in-memory table.
  [[nodiscard]] std::string_view get_cell(std::int64_t row, std::size_t column) const;
  [[nodiscard]] bool contains_numbers(std::size_t column) const;

  // Returns the index in `known_names` of the name of `column`, ignoring an "initial_" prefix and,
  // if unambiguous, letter case. Subscripts are ignored unless `match_subscripts`. Without a match,
  // a text column gives nullopt and a numeric one throws "the column NAME is `mismatch_reason`".
  [[nodiscard]] std::optional<std::size_t> match_column(std::size_t column,
                                                        const std::vector<std::string>& known_names,
                                                        std::string_view mismatch_reason,
                                                        bool match_subscripts = true) const;

  // Throws InputError if a cell of `column` is not a finite number, except that a missing cell
  // gives NaN if `missing_policy` is as_nan.
  [[nodiscard]] std::vector<double> parse_numbers(std::size_t column,
                                                  MissingValuePolicy missing_policy) const;

  // `name` is a column name or a number from 1. This and the methods below throw InputError.
  [[nodiscard]] std::size_t find_column(const Formula& name) const;
  // If `name` is empty, returns the column named time, t or date, or 0 if there is no header.
  [[nodiscard]] std::size_t find_time_column(const Formula& name) const;

  // Returns days since 1970, or nullopt for a numeric column. `max_time` is the largest magnitude
  // in the span. A number such as 20200130 is a date if it exceeds 2 * max_time, or if it has 8
  // digits and the column name contains "date".
  [[nodiscard]] std::optional<std::vector<double>> parse_dates(std::size_t column,
                                                               double max_time = 0) const;
  // Returns numbers unchanged, and dates as days since `origin` or else since the earliest date.
  [[nodiscard]] std::vector<double> parse_times(std::size_t column, std::optional<double> origin,
                                                double max_time = 0) const;

 private:
  struct Cell {
    std::uint32_t offset = 0, length = 0;
  };
  struct Storage {
    std::string text;
    std::vector<std::vector<Cell>> columns;

    [[nodiscard]] std::string_view get_text(Cell cell) const {
      return std::string_view(text).substr(cell.offset, cell.length);
    }
  };
  struct Row {
    int index;  // into Storage::columns or in_memory_columns_
    int line;
  };

  Table(const std::vector<Column>& columns, std::string source);

  [[nodiscard]] std::optional<std::vector<double>> parse_compact_dates(std::size_t column,
                                                                       double max_time) const;
  void drop_unnamed_columns(Storage& storage);
  void detect_number_format();
  void drop_totals_row();

  std::shared_ptr<const Storage> storage_;
  const std::vector<Column>* in_memory_columns_ = nullptr;  // replaces storage_
  std::vector<Row> rows_;
  SourceLocation header_location_;
  char separator_ = ',';
  NumberFormat number_format_;
  bool has_header_ = true;  // if false, names_ holds the column numbers
  std::vector<std::string> names_;
};

}  // namespace plume
