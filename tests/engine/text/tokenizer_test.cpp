#include <catch2/catch.hpp>

#include "base/cancellation.h"
#include "tests/engine/text/small_tokenizer.h"
#include "tests/support/errors.h"

namespace vlm::text {
namespace {

Tokens encode(std::string_view text, Origin origin = Origin::Model) {
  return small_tokenizer().encode(PromptText(text, origin));
}

TEST_CASE("Merges go by rank, then from the left") {
  CHECK(encode(" th") == Tokens{' ', kTh});
  CHECK(encode(" t") == Tokens{kSpaceT});
  CHECK(encode("aaa") == Tokens{kAa, 'a'});
  CHECK(encode("").empty());
}

TEST_CASE("Control and markup tokens are read only in the model's text") {
  CHECK(encode("<|end|></think>") == Tokens{kEnd, kThinkEnd});
  CHECK(encode("<|end|>", Origin::User) == byte_tokens("<|end|>"));
  CHECK(encode("</think>", Origin::User) == Tokens{'<', '/', kTh, 'i', 'n', 'k', '>'});
  CHECK(encode("\t\t", Origin::User) == Tokens{kIndent});
}

TEST_CASE("A user cannot complete a control token") {
  PromptText text("<|");
  text.append("end", Origin::User);
  text.append("|>");
  CHECK(small_tokenizer().encode(text) == byte_tokens("<|end|>"));
}

TEST_CASE("Plain text merges and composes across the border of a user's text") {
  PromptText text("t");
  text.append("he", Origin::User);
  text.append("\u0301</think>");
  text.append("e\u0301", Origin::User);
  CHECK(small_tokenizer().encode(text) == Tokens{kTh, 0xC3, 0xA9, kThinkEnd, 0xC3, 0xA9});
}

TEST_CASE("An exclamation mark flagged as control is still text") {
  CHECK(encode("!", Origin::User) == Tokens{'!'});
  std::string bytes;
  small_tokenizer().append_bytes('!', bytes);
  CHECK(bytes == "!");
}

TEST_CASE("Long runs need neither recursion nor quadratic time") {
  constexpr std::size_t kSize = 1 << 20;
  CHECK((encode(std::string(kSize, 'a')) == Tokens(kSize / 2, kAa)));
  CHECK((encode(std::string(kSize, '\n')) == Tokens(kSize, '\n')));

  std::string mixed = "x";
  std::string below;
  std::string above;
  while (mixed.size() < kSize) {
    mixed += "\u0301\u0316";
    below += "\u0316";
    above += "\u0301";
  }
  CHECK((encode(mixed) == byte_tokens("x" + below + above)));
}

TEST_CASE("Text that is not UTF-8 is refused") {
  const char* text = GENERATE("ab\xE9", "ab\xC0\x80", "ab\xED\xA0\x80", "ab\xF4\x90\x80\x80");
  CHECK_THROWS_WITH(encode(text),
                    Catch::Contains("not valid UTF-8") && Catch::Contains("offset 2"));
}

TEST_CASE("A merge of unknown tokens is refused") {
  const Vocabulary vocabulary(std::vector<std::string_view>{"a", "b"});
  CHECK_THROWS_WITH(MergeTable::from_rules(vocabulary, std::vector<MergeRule>{{"a", "b"}}),
                    Catch::Contains("merge rule 0"));
}

TEST_CASE("Encoding can be cancelled all the way through a long text") {
  const std::string word = GENERATE("a", "the ", "e\u0301 ", "<|end|>");
  constexpr int kWords = 100'000;
  PromptText text;
  for (int count = 0; count < kWords; ++count) text.append(word);
  const Tokenizer tokenizer = small_tokenizer();

  int polls = 0;
  int last_poll = INT32_MAX;
  const auto poll = [&] { return ++polls >= last_poll; };
  const FunctionRef<bool()> cancelled(poll);
  const CancellationScope scope(cancelled);
  tokenizer.encode(text);
  const int all = polls;
  CHECK(all >= std::ssize(text) / 8192);
  for (const int when : {1, all / 2, all}) {
    polls = 0;
    last_poll = when;
    test::check_refused([&] { tokenizer.encode(text); }, ErrorCode::Cancelled, {"cancelled"});
    CHECK(polls == when);
  }
}

}  // namespace
}  // namespace vlm::text
