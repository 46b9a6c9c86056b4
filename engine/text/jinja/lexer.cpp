#include "engine/text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "engine/text/jinja/errors.h"
#include "engine/text/jinja/strings.h"
#include "engine/text/unicode.h"

namespace vlm::text::jinja {
namespace {

using Kind = Lexeme::Kind;
constexpr std::size_t kNowhere = std::string_view::npos;

bool is_digit(char32_t code) { return code >= '0' && code <= '9'; }
bool is_name_character(char32_t code) {
  return is_digit(code) || code == '_' || (code >= 'a' && code <= 'z') ||
         (code >= 'A' && code <= 'Z');
}

/// With one kind of line end, and none at the very end.
std::string with_plain_newlines(std::string_view source) {
  const PromptText newline("\n");
  std::string text(PromptText(source).replaced("\r\n", newline).replaced("\r", newline).view());
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(with_plain_newlines(source)), rest_(source_) {}

  std::vector<Lexeme> run() {
    try {
      while (!rest_.empty()) lex_text_and_tag();
    } catch (const Error& error) {
      fail_at_line(line_, error);
    }
    emit(Kind::End, "the end");
    return std::move(lexemes_);
  }

 private:
  void lex_text_and_tag() {
    const bool starts_line = rest_.size() == source_.size() || *(rest_.data() - 1) == '\n';
    std::string_view text = take(next_tag());
    const std::string_view opening = take(2);
    if (accept("-")) {
      text.remove_suffix(trailing_size(text, is_python_space));
    } else if (!accept("+") && (opening == "{%" || opening == "{#")) {
      const std::size_t line_start = text.rfind('\n') + 1;
      const bool is_blank = line_start + trailing_size(text, is_python_space) >= text.size();
      if (is_blank && (line_start > 0 || starts_line)) text = text.substr(0, line_start);
    }
    if (!text.empty()) emit(Kind::Text, text);

    if (opening == "{#") {
      skip_comment();
    } else if (!opening.empty()) {
      emit(Kind::Symbol, opening);
      lex_tag(opening == "{{" ? "}}" : "%}");
    }
  }

  std::size_t next_tag() const {
    for (std::size_t at = 0; (at = rest_.find('{', at)) != kNowhere && at + 1 < rest_.size();
         ++at) {
      if (std::string_view("{%#").find(rest_[at + 1]) != kNowhere) return at;
    }
    return rest_.size();
  }

  void skip_comment() {
    const std::size_t end = rest_.find("#}");
    if (end == kNowhere) fail(ErrorCode::BadModel, "a comment is not closed");
    take(end > 0 ? end - 1 : 0);
    while (!accept_closing("#}")) take(1);
  }

  /// Also takes the white space that the closing asks to drop.
  bool accept_closing(const std::string& closing) {
    const bool is_block = closing != "}}";
    if (accept("-" + closing)) {
      skip_space();
    } else if (accept(closing)) {
      if (is_block) accept("\n");
    } else {
      return is_block && accept("+" + closing);
    }
    return true;
  }

  void lex_tag(const std::string& closing) {
    open_braces_ = 0;
    for (skip_space(); open_braces_ > 0 || !accept_closing(closing); skip_space()) {
      if (rest_.empty()) fail(ErrorCode::BadModel, "a tag lacks its '{}'", closing);
      if (is_digit(rest_.front())) {
        lex_number();
      } else if (is_name_character(rest_.front())) {
        emit(Kind::Name, take(leading_size(rest_, is_name_character)));
      } else if (rest_.front() == '"' || rest_.front() == '\'') {
        lex_string();
      } else {
        lex_symbol();
      }
    }
    emit(Kind::Symbol, closing);
  }

  void lex_number() {
    std::size_t size = leading_size(rest_, is_digit);
    // After a dot, as in pair.0.1, a number is an index.
    if (*(rest_.data() - 1) != '.') {
      double ignored = 0;
      size = std::from_chars(rest_.data(), rest_.data() + rest_.size(), ignored).ptr - rest_.data();
      if (rest_[size - 1] == '.') --size;
    }
    emit(Kind::Number, take(size));
  }

  void lex_string() {
    const std::string_view quote = take(1);
    std::string text;
    while (!accept(quote)) {
      if (rest_.empty()) fail(ErrorCode::BadModel, "a string is not closed");
      if (accept("\\")) {
        lex_escape(text);
      } else {
        text += take(1);
      }
    }
    emit(Kind::String, text);
  }

  void lex_escape(std::string& text) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (rest_.empty() || accept("\n")) return;
    const char letter = rest_.front();
    if (const std::size_t index = kLetters.find(letter); index != kNowhere) {
      text += kMeanings[index];
      take(1);
    } else if (letter == 'x' || letter == 'u' || letter == 'U') {
      take(1);
      append_character(text, take_code(letter == 'x' ? 2 : (letter == 'u' ? 4 : 8), 16));
    } else if (letter >= '0' && letter <= '7') {
      const std::string_view digits = rest_.substr(0, 3);
      append_character(text,
                       take_code(std::min(digits.find_first_not_of("01234567"), digits.size()), 8));
    } else if (letter == 'N' || !is_ascii(letter)) {
      unsupported("an escape of a named or non-ASCII character");
    } else {
      text += '\\';
    }
  }

  char32_t take_code(std::size_t size, int base) {
    const std::string_view digits = take(size);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr;
    const bool is_character = code < 0xD800 || (code > 0xDFFF && code <= 0x10FFFF);
    if (static_cast<std::size_t>(end - digits.data()) != size || !is_character) {
      fail(ErrorCode::BadModel, "an escape in a string is not a character");
    }
    return code;
  }

  void lex_symbol() {
    for (const std::string_view symbol : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (accept(symbol)) return emit(Kind::Symbol, symbol);
    }
    const std::string_view symbol = take(first_character(rest_).size);
    if (symbol == "{") ++open_braces_;
    if (symbol == "}") --open_braces_;
    emit(Kind::Symbol, symbol);
  }

  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  bool accept(std::string_view expected) {
    if (!rest_.starts_with(expected)) return false;
    take(expected.size());
    return true;
  }

  void skip_space() { take(leading_size(rest_, is_python_space)); }
  void emit(Kind kind, std::string_view text) {
    lexemes_.push_back({kind, std::string(text), line_});
  }

  std::string source_;
  std::string_view rest_;
  int line_ = 1;
  int open_braces_ = 0;  ///< Within a dict, }} does not close the tag.
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source) { return Lexer(source).run(); }

}  // namespace vlm::text::jinja
