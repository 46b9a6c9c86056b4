#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "engine/schema/schemas.h"
#include "engine/text/tokenizer.h"
#include "engine/text/unicode.h"

namespace vlm::engine {
namespace {

constexpr TokenId kControl = 256;
constexpr TokenId kMarkup = 257;
constexpr TokenId kPlainEnd = 258;
constexpr Index kPadding = 5;

/// Every byte, three special tokens, and pieces that straddle whatever JSON has.
text::Tokenizer straddling_tokenizer() {
  const std::vector<std::string> parts = {"\"", "\"", "a", "a",  "b",  "ab", "1", "0",    "-",
                                          ".",  ",",  ":", " ",  "\n", "{",  "}", "[",    "]",
                                          "\\", "u",  "@", "d8", "é",  "€",  "😀", "\xC3", "\xA9"};
  std::mt19937 random(1);
  std::set<std::string> pieces;
  while (pieces.size() < 900) {
    std::string piece;
    for (unsigned i = 2 + random() % 3; i > 0; --i) piece += parts[random() % parts.size()];
    pieces.insert(piece);
  }
  std::vector<std::string> texts;
  texts.reserve(256);
  for (int byte = 0; byte < 256; ++byte) texts.emplace_back(1, static_cast<char>(byte));
  texts.insert(texts.end(), {"<|end|>", "</think>", "END"});
  texts.insert(texts.end(), pieces.begin(), pieces.end());

  std::vector<std::string> spellings(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    for (const char byte : texts[i]) text::spell_byte(text::Alphabet::Bytes, byte, spellings[i]);
  }
  text::TokenizerDefinition definition;
  definition.vocabulary =
      text::Vocabulary(std::vector<std::string_view>(spellings.begin(), spellings.end()));
  definition.vocabulary.set_kind(kControl, text::TokenKind::Control);
  definition.vocabulary.set_kind(kMarkup, text::TokenKind::Markup);
  return text::Tokenizer(std::move(definition));
}

struct Fixture {
  std::unique_ptr<Constraint> after(std::string_view schema, std::string_view bytes) {
    auto constraint = schemas.constrain(schema);
    for (const unsigned char byte : bytes) {
      REQUIRE(constraint->allows(byte));
      constraint->accept(byte);
    }
    return constraint;
  }

  text::Tokenizer tokenizer = straddling_tokenizer();
  Index vocabulary = tokenizer.size() + kPadding;
  Schemas schemas{tokenizer, {&kPlainEnd, 1}, vocabulary};
};

TEST_CASE_METHOD(Fixture, "a mask leaves exactly the tokens that are allowed one by one") {
  const std::string schema = GENERATE(
      "{}", R"({"type": "object"})", R"({"type": "string", "minLength": 3, "maxLength": 7})",
      R"({"type": "string", "pattern": "^(ab|é€)+1?$", "minLength": 5, "maxLength": 9})",
      R"({"type": "string", "format": "email", "maxLength": 14})",
      R"({"anyOf": [{"enum": ["aba1", 10]}, {"type": "string", "maxLength": 2},
                    {"type": "string", "pattern": "^b*$"}]})",
      R"({"type": "array", "uniqueItems": true, "minItems": 6,
          "items": {"type": "string", "pattern": "^[ab]{0,2}$"}})",
      R"({"type": "array", "uniqueItems": true, "minItems": 9,
          "items": {"anyOf": [{"type": "string", "maxLength": 1},
                              {"type": "string", "pattern": "^a(b|é)?$"}]}})",
      R"({"type": "object", "properties": {"a": {"type": "number"}, "ab": {"type": "string"}},
          "additionalProperties": {"type": "integer"}})");
  CAPTURE(schema);
  std::mt19937 random(2);
  for (int walk = 0; walk < 20; ++walk) {
    const auto constraint = schemas.constrain(schema);
    std::string text;
    for (int step = 0; step < 40 && !constraint->is_finished(); ++step) {
      std::vector<float> logits(vocabulary, 1);
      constraint->mask(logits);
      std::vector<TokenId> unmasked;
      std::vector<TokenId> allowed;
      for (TokenId token = 0; token < vocabulary; ++token) {
        if (logits[token] == 1) unmasked.push_back(token);
        if (constraint->allows(token)) allowed.push_back(token);
      }
      CAPTURE(text);
      REQUIRE(unmasked == allowed);
      REQUIRE(!allowed.empty());
      const TokenId token = allowed[random() % allowed.size()];
      constraint->accept(token);
      tokenizer.append_bytes(token, text);
    }
    if (constraint->may_end()) CHECK(text::is_utf8(text));
  }
}

TEST_CASE_METHOD(Fixture, "no special token stands inside a string") {
  const auto constraint = after(R"({"type": "string"})", "\"");
  CHECK(constraint->allows('E'));
  for (const TokenId token : {kControl, kMarkup, kPlainEnd, static_cast<TokenId>(vocabulary - 1)}) {
    CHECK(!constraint->allows(token));
  }
}

TEST_CASE_METHOD(Fixture, "a string holds only UTF-8") {
  const auto allows = [&](std::string_view start, TokenId byte) {
    return after("{}", start)->allows(byte);
  };
  CHECK(!allows("\"", 0x80));
  CHECK(!allows("\"", 0xC0));
  CHECK(!allows("\"", 0xF5));
  CHECK(!allows("\"\xC3", '"'));
  CHECK(!allows("\"\xE0", 0x9F));  // Overlong.
  CHECK(allows("\"\xE0", 0xA0));
  CHECK(!allows("\"\xED", 0xA0));  // A surrogate.
  CHECK(allows("\"\xED", 0x9F));
  CHECK(!allows("\"\xF4", 0x90));  // Past U+10FFFF.
}

TEST_CASE_METHOD(Fixture, "a number may end before it is finished") {
  const std::string schema = R"({"type": "integer", "minimum": 10, "maximum": 100})";
  CHECK(!after(schema, "1")->may_end());
  CHECK(after(schema, "10")->may_end());
  CHECK(!after(schema, "10")->is_finished());
  CHECK(after(schema, "11")->is_finished());
  CHECK(after("{}", "[]")->is_finished());
}

}  // namespace
}  // namespace vlm::engine
