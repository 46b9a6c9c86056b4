#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "engine/text/jinja/lexer.h"

namespace vlm::text::jinja {

/// A place in a template's lexemes.
class LexemeReader {
 public:
  explicit LexemeReader(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& peek(std::size_t ahead = 0) const;
  const Lexeme& take();
  /// Whether a symbol or name with this text comes next, or `ahead` lexemes later.
  bool sees(std::string_view text, std::size_t ahead = 0) const;
  bool sees_any(std::initializer_list<std::string_view> texts, std::size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string expect_name();
  /// Reads items with commas between them, and then `closing`.
  void read_list(std::string_view closing, FunctionRef<void()> read_item);
  [[noreturn]] void reject(std::string_view expected) const;

 private:
  std::vector<Lexeme> lexemes_;
  std::size_t at_ = 0;
};

}  // namespace vlm::text::jinja
