// The condition is lowered like any other expression, with each column as a state, and interpreted.
#include "model/row_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/dates.hpp"
#include "core/limits.hpp"
#include "core/text.hpp"
#include "expression/interpreter.hpp"
#include "model/lowering.hpp"

namespace plume {
namespace {

using Kind = Syntax::Kind;

constexpr std::string_view subject = "the condition where";

// Returns `label` after normalise_keyword(), without a trailing period.
std::string fold_label(std::string_view label) {
  return normalise_keyword(label.ends_with('.') ? label.substr(0, label.size() - 1) : label);
}

class RowFilter final : public Lowering::Scope {
 public:
  RowFilter(const Table& table, const Formula& condition)
      : table_(table), condition_(condition), lowering_(*this, condition, std::string(subject)) {}

  FilteredTable apply_filter() {
    Syntax syntax = parse_row_filter(condition_, subject);
    collect_literals(syntax);
    replace_literals(syntax);
    const NodeId root = lowering_.lower_expression(syntax);
    Interpreter interpreter(graph_, {&root, 1});
    std::vector<Lanes> states(operands_.size());
    std::vector<std::int64_t> selected_rows;
    for (std::int64_t first_row = 0; first_row < table_.get_row_count();
         first_row += interpreter_lane_count) {
      const std::int64_t row_count =
          std::min<std::int64_t>(interpreter_lane_count, table_.get_row_count() - first_row);
      for (std::size_t i = 0; i < operands_.size(); ++i)
        std::copy_n(operands_[i].begin() + first_row, row_count, states[i].begin());
      interpreter.evaluate_roots(0, states, {});
      for (std::int64_t lane = 0; lane < row_count; ++lane) {
        // A condition that evaluates to NaN does not select the row.
        if (std::abs(interpreter[0][lane]) > 0) selected_rows.push_back(first_row + lane);
      }
    }
    if (selected_rows.empty())
      throw_input_error(condition_.location, fmt::format("no row of {} satisfies {}",
                                                         table_.get_header_location().source,
                                                         quote_text(condition_.text)));
    return {table_.select_rows(selected_rows), filter_columns_};
  }

  Graph& get_graph() override { return graph_; }
  NodeId get_time_node() override { return get_column_node("t"); }
  Space* get_space() override { return nullptr; }
  [[nodiscard]] bool is_declared(const std::string& name) const override {
    return nodes_.contains(name) || find_name(table_.get_names(), name);
  }
  [[nodiscard]] std::vector<std::string> list_names() const override { return table_.get_names(); }
  NodeId resolve_name(const Syntax& name, const std::vector<std::int64_t>& subscripts,
                      const Lowering& lowering) override {
    if (!subscripts.empty())
      lowering.throw_error(name, fmt::format("the column {} has subscripts", quote_text(name.text)),
                           "; enclose its full name in backticks");
    return get_column_node(name.text);
  }
  std::optional<NodeId> resolve_call(const Syntax& /*call*/,
                                     const std::vector<std::int64_t>& /*subscripts*/,
                                     Lowering& /*lowering*/) override {
    return std::nullopt;
  }
  std::optional<Range> find_index_range(const std::string& /*name*/) override {
    return std::nullopt;
  }
  bool consume_budget() override { return std::ssize(graph_) <= limits::max_operations; }

 private:
  std::size_t find_column(const std::string& name) {
    return *filter_columns_.insert(table_.find_column({name, condition_.location})).first;
  }

  NodeId add_operand(const std::string& name, std::vector<double> values) {
    operands_.push_back(std::move(values));
    return nodes_[name] = graph_.make_state(static_cast<int>(operands_.size()) - 1);
  }

  NodeId get_column_node(const std::string& name) {
    if (const auto match = nodes_.find(name); match != nodes_.end()) return match->second;
    return add_operand(name,
                       table_.parse_numbers(find_column(name), Table::MissingValuePolicy::as_nan));
  }

  // An operand with a name that no column can have, since a table holds no NUL.
  Syntax make_operand(std::vector<double> values) {
    const std::string name = '\0' + std::to_string(operands_.size());
    add_operand(name, std::move(values));
    return {.kind = Kind::name, .text = name};
  }

  void collect_literals(const Syntax& syntax) {
    if (syntax.kind == Kind::string) literals_.insert(syntax.text);
    for (const Syntax& child : syntax.children) collect_literals(child);
  }

  // Turns each comparison of a column with a string literal into a comparison of numbers.
  void replace_literals(Syntax& syntax) {
    if (syntax.kind == Kind::chain && syntax.children.size() == 3 &&
        syntax.children[1].text.find_first_of("<>=") != std::string::npos) {
      for (const int side : {0, 2}) {
        if (syntax.children[side].kind == Kind::name &&
            syntax.children[2 - side].kind == Kind::string)
          replace_comparison(syntax.children[side], syntax.children[1], syntax.children[2 - side]);
      }
    }
    if (syntax.kind == Kind::string)
      lowering_.throw_error(syntax, "a string must be compared with one column",
                            ", as in kind == 'rain'; join comparisons with and");
    for (Syntax& child : syntax.children) replace_literals(child);
  }

  void replace_comparison(Syntax& name, const Syntax& symbol, Syntax& literal) {
    const std::size_t column = find_column(name.text);
    if (const std::optional<double> date = parse_date(literal.text)) {
      if (std::optional<std::vector<double>> dates = table_.parse_dates(column)) {
        name = make_operand(std::move(*dates));
        literal = {.value = *date};
        return;
      }
    }
    if (symbol.text != "==" && symbol.text != "!=")
      lowering_.throw_error(
          symbol, fmt::format("{} is applied to text", symbol.text),
          "; it compares numbers, or a column of dates with a date such as '2020-01-31'");
    name = make_operand(match_label(column, literal.text));
    literal = {.value = 1};
  }

  // 1 for each row whose cell is `label`, and 0 for the others. Another spelling of the label
  // matches if it is the only one in the column.
  [[nodiscard]] std::vector<double> match_label(std::size_t column,
                                                const std::string& label) const {
    const std::string folded_label = fold_label(label);
    std::map<std::string_view, std::int64_t> first_rows;  // by spelling
    for (std::int64_t row = 0; row < table_.get_row_count(); ++row) {
      if (fold_label(table_.get_cell(row, column)) == folded_label)
        first_rows.try_emplace(table_.get_cell(row, column), row);
    }
    for (const auto& [spelling, row] : first_rows) {
      if (first_rows.size() == 1 || literals_.contains(spelling)) continue;
      throw_input_error(
          table_.get_row_location(row),
          fmt::format("{0} in the column {1} is an ambiguous match for {2}; use one spelling, or "
                      "compare the column with both {0} and {2} in where",
                      quote_text(spelling), quote_text(table_.get_names()[column]),
                      quote_text(label)));
    }
    const std::string_view spelling =
        first_rows.size() == 1 ? first_rows.begin()->first : std::string_view(label);
    std::vector<double> matches;
    for (std::int64_t row = 0; row < table_.get_row_count(); ++row)
      matches.push_back(table_.get_cell(row, column) == spelling ? 1 : 0);
    return matches;
  }

  const Table& table_;
  const Formula& condition_;
  Graph graph_;
  Lowering lowering_;
  std::set<std::string, std::less<>> literals_;
  std::vector<std::vector<double>> operands_;  // [state][row]
  std::map<std::string, NodeId> nodes_;        // of the operands, by name
  std::set<std::size_t> filter_columns_;
};

}  // namespace

FilteredTable filter_rows(const Table& table, const Formula& condition) {
  if (condition.text.empty()) return {table};
  return RowFilter(table, condition).apply_filter();
}

}  // namespace plume
