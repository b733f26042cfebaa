#include "expression/syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

#include "core/limits.hpp"
#include "core/text.hpp"

namespace plume {
namespace {

using Kind = Syntax::Kind;
using Symbols = std::vector<std::string_view>;

bool is_digit(std::uint32_t c) { return c >= '0' && c <= '9'; }

// Accepts letters of any script and subscripts, but not the Unicode punctuation and symbol blocks.
bool is_letter(std::uint32_t c) {
  constexpr std::pair<std::uint32_t, std::uint32_t> ranges[] = {
      {'A', 'Z'},       {'_', '_'},       {'a', 'z'},        {0xB5, 0xB5},
      {0xC0, 0xD6},     {0xD8, 0xF6},     {0xF8, 0x1FFF},    {0x2080, 0x209F},
      {0x2100, 0x214F}, {0x3040, 0xD7FF}, {0x10000, 0x3FFFF}};
  return std::ranges::any_of(ranges,
                             [&](auto range) { return c >= range.first && c <= range.second; });
}

// The binary operators, lowest precedence first. U+2212 and U+2013 are accepted as minus.
const std::vector<Symbols>& get_precedence_levels() {
  static const std::vector<Symbols> levels = {{"or", "||"},
                                              {"and", "&&"},
                                              {"<=", ">=", "==", "!=", "<", ">"},
                                              {"+", "-", "\u2212", "\u2013"},
                                              {"*", "/"}};
  return levels;
}
constexpr std::size_t additive_level = 3;

// Recursive descent parser. Each parse function also consumes trailing whitespace.
class FormulaParser {
 public:
  FormulaParser(const Formula& formula, std::string_view subject, bool accepts_quotes = false)
      : formula_(formula), subject_(subject), accepts_quotes_(accepts_quotes) {}

  Syntax parse_root() {
    advance_offset(0);
    Syntax syntax = parse_chain(0);
    if (!get_remaining_text().empty()) throw_syntax_error("an operator such as + - * / ^");
    return syntax;
  }

 private:
  [[nodiscard]] std::string_view get_remaining_text() const {
    return std::string_view(formula_.text).substr(offset_);
  }

  [[noreturn]] void throw_syntax_error(std::string_view expected_token) const {
    throw_input_error(
        compute_source_location(formula_, offset_),
        fmt::format("expected {} in {}, but found {}{}", expected_token, subject_,
                    get_remaining_text().empty() ? "the end of the expression"
                                                 : quote_text(get_remaining_text()),
                    get_remaining_text().starts_with(',') ? "; the decimal separator is '.'" : ""));
  }

  void advance_offset(std::size_t byte_count) {
    for (offset_ += byte_count;; offset_ += get_remaining_text().starts_with("\u00A0") ? 2 : 1) {
      if (get_remaining_text().substr(0, 1).find_first_of(" \t\n\r\v\f") != 0 &&
          !get_remaining_text().starts_with("\u00A0"))
        return;
    }
  }

  bool consume_character(char character) {
    if (!get_remaining_text().starts_with(character)) return false;
    advance_offset(1);
    return true;
  }

  // Returns the identifier at offset_, or an empty string.
  [[nodiscard]] std::string_view peek_identifier() const {
    const std::string_view text = get_remaining_text();
    std::size_t length = 0;
    for (const char* cursor = text.data();; length = cursor - text.data()) {
      const std::uint32_t c =
          boost::locale::utf::utf_traits<char>::decode(cursor, text.data() + text.size());
      if (!is_letter(c) && (length == 0 || !is_digit(c))) return text.substr(0, length);
    }
  }

  std::optional<Syntax> parse_operator(const Symbols& symbols) {
    for (const std::string_view candidate : symbols) {
      if (is_letter(candidate[0]) ? normalise_keyword(peek_identifier()) != candidate
                                  : !get_remaining_text().starts_with(candidate))
        continue;
      Syntax token{.kind = Kind::symbol,
                   .text = candidate[0] == "\u2212"[0]
                               ? "-"
                               : std::string(get_remaining_text().substr(0, candidate.size())),
                   .offset = offset_};
      advance_offset(candidate.size());
      return token;
    }
    return std::nullopt;
  }

  template <class ParseFunction>
  Syntax parse_nested_expression(ParseFunction parse_subexpression) {
    if (++depth_ > limits::max_nesting_depth)
      throw_input_error(compute_source_location(formula_, offset_),
                        fmt::format("{} exceeds the maximum nesting depth of {}", subject_,
                                    limits::max_nesting_depth));
    Syntax syntax = parse_subexpression();
    --depth_;
    return syntax;
  }

  Syntax parse_chain(std::size_t level) {
    if (level == get_precedence_levels().size()) return parse_factor();
    Syntax result{.kind = Kind::chain, .offset = offset_};
    result.children.push_back(parse_chain(level + 1));
    while (std::optional<Syntax> operator_token = parse_operator(get_precedence_levels()[level])) {
      result.children.push_back(std::move(*operator_token));
      result.children.push_back(parse_chain(level + 1));
    }
    return std::move(result.children.size() == 1 ? result.children[0] : result);
  }

  // Exponentiation is right-associative and has higher precedence than a unary sign.
  Syntax parse_factor() {
    static const Symbols power_operators = {"^", "**"};
    Syntax result{.kind = Kind::chain, .offset = offset_};
    if (const std::optional<Syntax> sign =
            parse_operator(get_precedence_levels()[additive_level])) {
      result.kind = Kind::prefix;
      result.text = sign->text;
    } else {
      Syntax base = parse_primary_expression();
      std::optional<Syntax> power_operator = parse_operator(power_operators);
      if (!power_operator) return base;
      result.children.push_back(std::move(base));
      result.children.push_back(std::move(*power_operator));
    }
    result.children.push_back(parse_nested_expression([&] { return parse_factor(); }));
    return result;
  }

  Syntax parse_primary_expression() {
    if (consume_character('(')) {
      Syntax inner_expression = parse_nested_expression([&] { return parse_chain(0); });
      if (!consume_character(')')) throw_syntax_error("an operator or ')'");
      return inner_expression;
    }
    if (accepts_quotes_ && get_remaining_text().find_first_of("'\"`") == 0)
      return parse_quoted_token();
    Syntax identifier{
        .kind = Kind::name, .text = std::string(peek_identifier()), .offset = offset_};
    if (identifier.text.empty()) return parse_number_literal();
    advance_offset(identifier.text.size());
    if (consume_character('[')) {
      identifier.kind = Kind::subscript;
      identifier.children = parse_list(']');
    }
    if (consume_character('(')) {
      identifier.kind = Kind::call;
      identifier.subscripts.swap(identifier.children);
      if (!consume_character(')')) identifier.children = parse_list(')');
    }
    return identifier;
  }

  Syntax parse_quoted_token() {
    const char quote = get_remaining_text().front();
    const std::size_t closing_index = get_remaining_text().find(quote, 1);
    if (closing_index == std::string_view::npos)
      throw_syntax_error(fmt::format("a closing {}", quote));
    Syntax syntax{.kind = quote == '`' ? Kind::name : Kind::string,
                  .text = std::string(get_remaining_text().substr(1, closing_index - 1)),
                  .offset = offset_};
    advance_offset(closing_index + 1);
    return syntax;
  }

  std::vector<Syntax> parse_list(char closing_bracket) {
    std::vector<Syntax> items;
    do {
      items.push_back(parse_nested_expression([&] { return parse_chain(0); }));
    } while (consume_character(','));
    if (!consume_character(closing_bracket))
      throw_syntax_error(fmt::format("an operator, ',' or '{}'", closing_bracket));
    return items;
  }

  Syntax parse_number_literal() {
    const std::string_view text = get_remaining_text();
    const auto skip_digits = [&](std::size_t start_index) {
      return std::min(text.find_first_not_of("0123456789", start_index), text.size());
    };
    const auto has_character = [&](std::size_t index, std::string_view characters) {
      return index < text.size() && characters.find(text[index]) != std::string_view::npos;
    };
    std::size_t end = skip_digits(0);
    if (has_character(end, ".")) end = skip_digits(end + 1);
    if (end == 0 || text.substr(0, end) == ".") throw_syntax_error("a number, a name or '('");
    const std::size_t exponent_index = end + (has_character(end + 1, "+-") ? 2 : 1);
    if (has_character(end, "eE") && skip_digits(exponent_index) > exponent_index)
      end = skip_digits(exponent_index);
    const std::optional<double> value = parse_number(text.substr(0, end));
    if (!value) throw_syntax_error("a number from 1e-308 to 1e308");
    Syntax syntax{.value = *value, .offset = offset_};
    advance_offset(end);
    return syntax;
  }

  const Formula& formula_;
  std::string_view subject_;
  bool accepts_quotes_;
  std::size_t offset_ = 0;
  int depth_ = 0;
};

}  // namespace

Syntax parse_formula(const Formula& formula, std::string_view subject) {
  return FormulaParser(formula, subject).parse_root();
}

Syntax parse_row_filter(const Formula& formula, std::string_view subject) {
  return FormulaParser(formula, subject, /*accepts_quotes=*/true).parse_root();
}

}  // namespace plume
