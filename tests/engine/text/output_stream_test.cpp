#include "engine/text/output_stream.h"

#include <catch2/catch.hpp>

#include "tests/engine/text/small_tokenizer.h"

namespace vlm::text {
namespace {

using Chunks = std::vector<std::string>;

/// What each token releases, and then the flush.
Chunks chunks_of(const Tokens& tokens, std::vector<std::string> stop_strings = {}) {
  const Tokenizer tokenizer = small_tokenizer();
  OutputStream stream(tokenizer, std::move(stop_strings));
  Chunks chunks;
  for (const TokenId token : tokens) chunks.emplace_back(stream.push(token));
  chunks.emplace_back(stream.flush());
  return chunks;
}

TEST_CASE("A character that spans tokens arrives whole") {
  CHECK(chunks_of(byte_tokens("猫🙂")) == Chunks{"", "", "猫", "", "", "", "🙂", ""});
}

TEST_CASE("Each broken character becomes one replacement character") {
  CHECK(chunks_of({0xE7, 0x8C, 'x'}) == Chunks{"", "", "\uFFFDx", ""});
  CHECK(chunks_of({0xED, 0xA0}) == Chunks{"", "\uFFFD\uFFFD", ""});
  CHECK(chunks_of({0xF0, 0x9F}) == Chunks{"", "", "\uFFFD"});
}

TEST_CASE("Control tokens and ids past the vocabulary are skipped, and markup is shown") {
  CHECK(chunks_of({kEnd, kThinkEnd, 100'000, -1}) == Chunks{"", "</think>", "", "", ""});
}

TEST_CASE("No part of a stop string is sent") {
  CHECK(chunks_of(byte_tokens("aENDb"), {"END"}) == Chunks{"a", "", "", "", "", ""});
  CHECK(chunks_of(byte_tokens("EEEN"), {"EEN"}) == Chunks{"", "", "E", "", ""});
  CHECK(chunks_of({kThinkEnd, 'x'}, {"k>", "think"}) == Chunks{"</", "", ""});
}

TEST_CASE("Text that only began like a stop string is sent") {
  CHECK(chunks_of(byte_tokens("ENxE"), {"END"}) == Chunks{"", "", "ENx", "", "E"});
}

TEST_CASE("The stream tells when it has stopped") {
  const Tokenizer tokenizer = small_tokenizer();
  OutputStream stream(tokenizer, {"é"});
  stream.push(0xC3);
  CHECK_FALSE(stream.stopped());
  stream.push(0xA9);
  CHECK(stream.stopped());
}

TEST_CASE("A stop string that could never work is refused") {
  CHECK_THROWS_WITH(chunks_of({}, {""}), Catch::Contains("empty"));
  CHECK_THROWS_WITH(chunks_of({}, {"\xC3"}), Catch::Contains("UTF-8"));
}

TEST_CASE("A first space that the tokenizer would drop is kept when text is continued") {
  TokenizerDefinition definition;
  definition.vocabulary = Vocabulary(std::vector<std::string_view>{"Ġa"});
  definition.decoding_drops_first_space = true;
  const Tokenizer tokenizer(std::move(definition));
  CHECK(OutputStream(tokenizer).push(0) == "a");
  OutputStream continued(tokenizer);
  continued.keep_first_space();
  CHECK(continued.push(0) == " a");
}

}  // namespace
}  // namespace vlm::text
