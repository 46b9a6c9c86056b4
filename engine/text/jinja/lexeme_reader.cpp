#include "engine/text/jinja/lexeme_reader.h"

#include <algorithm>

#include "base/error.h"

namespace vlm::text::jinja {

const Lexeme& LexemeReader::peek(std::size_t ahead) const {
  return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& LexemeReader::take() {
  const Lexeme& next = peek();
  ++at_;
  return next;
}

bool LexemeReader::sees(std::string_view text, std::size_t ahead) const {
  const Lexeme& next = peek(ahead);
  return (next.kind == Lexeme::Kind::Symbol || next.kind == Lexeme::Kind::Name) &&
         next.text == text;
}

bool LexemeReader::sees_any(std::initializer_list<std::string_view> texts,
                            std::size_t ahead) const {
  return std::ranges::any_of(texts, [&](std::string_view text) { return sees(text, ahead); });
}

bool LexemeReader::accept(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

void LexemeReader::expect(std::string_view text) {
  if (!accept(text)) reject(fmt::format("'{}'", text));
}

std::string LexemeReader::expect_name() {
  if (peek().kind != Lexeme::Kind::Name) reject("a name");
  return take().text;
}

void LexemeReader::read_list(std::string_view closing, FunctionRef<void()> read_item) {
  while (!accept(closing)) {
    read_item();
    if (!sees(closing)) expect(",");
  }
}

void LexemeReader::reject(std::string_view expected) const {
  const Lexeme& next = peek();
  const bool is_prose = next.kind == Lexeme::Kind::Text || next.kind == Lexeme::Kind::String;
  fail(ErrorCode::BadModel, "expected {} but found {}", expected, is_prose ? "text" : next.text);
}

}  // namespace vlm::text::jinja
