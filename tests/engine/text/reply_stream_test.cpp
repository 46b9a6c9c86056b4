#include "engine/text/reply_stream.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <utility>

#include "tests/engine/text/small_tokenizer.h"

namespace vlm::text {
namespace {

using Parts = std::pair<std::string, std::string>;

/// A character is a byte's token, but for the tags ( and ) and the control token $.
Tokens tokens_of(std::string_view text) {
  Tokens tokens = byte_tokens(text);
  std::ranges::replace(tokens, TokenId{'('}, TokenId{kThink});
  std::ranges::replace(tokens, TokenId{')'}, TokenId{kThinkEnd});
  std::ranges::replace(tokens, TokenId{'$'}, TokenId{kEnd});
  return tokens;
}

/// The reasoning and the answer.
Parts parts_of(std::string_view prompt, std::string_view reply,
               std::vector<std::string> stop = {}) {
  const Tokenizer tokenizer = small_tokenizer();
  ReplyStream stream(tokenizer, tokens_of(prompt), std::move(stop), 0);
  ReplyStream::Piece all;
  for (const TokenId token : tokens_of(reply)) stream.push(token, all);
  stream.flush(all);
  return {all.reasoning, all.answer};
}

TEST_CASE("The model or the prompt may open the reasoning") {
  CHECK(parts_of("q$", "(\nhm\n)\n\nyes") == Parts{"hm\n", "yes"});
  CHECK(parts_of("q$(", "hm)yes") == Parts{"hm", "yes"});
  CHECK(parts_of("q$(\nFirst,", " hm)yes") == Parts{"hm", "yes"});
  CHECK(parts_of("q$(", "(hm)yes") == Parts{"hm", "yes"});
}

TEST_CASE("A prompt that closes the reasoning, or leaves its turn, is answered at once") {
  CHECK(parts_of("q$(\n\n)\n\n", " yes") == Parts{"", " yes"});
  CHECK(parts_of("(q$", "yes") == Parts{"", "yes"});
  CHECK(parts_of("q$", "(\n\n)\n\nyes") == Parts{"", "yes"});
  CHECK(parts_of("q$()", ")yes") == Parts{"", "yes"});
}

TEST_CASE("Reasoning that is cut off never becomes the answer") {
  CHECK(parts_of("(", "so the answer is") == Parts{"so the answer is", ""});
  CHECK(parts_of("(", "\xE7\x8C)yes") == Parts{"\uFFFD", "yes"});
}

TEST_CASE("Tags do not act when they are spelled out, or once the answer has begun") {
  CHECK(parts_of("(", "a</think>b)c") == Parts{"a</think>b", "c"});
  CHECK(parts_of("<think>", "yes") == Parts{"", "yes"});
  CHECK(parts_of("(", "hm)end with ) or (so") == Parts{"hm", "end with </think> or so"});
}

TEST_CASE("Stop strings see only the answer, from its first word") {
  CHECK(parts_of("(", "one\ntwo)\n\nyes\nno", {"\n"}) == Parts{"one\ntwo", "yes"});
}

TEST_CASE("MiniMax's tags replace the usual ones, and count only at the prompt's end") {
  const Tokenizer tokenizer = small_tokenizer({"<mm:think>", "</mm:think>"});
  const auto parts = [&](std::string_view opening, std::string_view reply) {
    PromptText prompt("Wrap reasoning in <mm:think></mm:think> or <mm:think>.<|end|>ai\n");
    prompt.append(opening);
    ReplyStream stream(tokenizer, tokenizer.encode(prompt), {}, 0);
    ReplyStream::Piece all;
    for (const TokenId token : tokenizer.encode(PromptText(reply))) stream.push(token, all);
    stream.flush(all);
    return Parts{all.reasoning, all.answer};
  };
  CHECK(parts("", "yes") == Parts{"", "yes"});
  CHECK(parts("", "</mm:think>yes") == Parts{"", "yes"});
  CHECK(parts("", "<mm:think>hm</mm:think>yes") == Parts{"hm", "yes"});
  CHECK(parts("<mm:think>", "a</think>b</mm:think>yes") == Parts{"a</think>b", "yes"});
  CHECK(parts("</mm:think>", "yes") == Parts{"", "yes"});
}

TEST_CASE("The closing tag is due when the reasoning has used its budget") {
  const Tokenizer tokenizer = small_tokenizer();
  ReplyStream stream(tokenizer, {}, {}, 2);
  ReplyStream::Piece all;
  std::vector<bool> due;
  for (const TokenId token : tokens_of("(ab)cde")) {
    stream.push(token, all);
    due.push_back(stream.due_token() == kThinkEnd);
  }
  CHECK(due == std::vector{false, false, true, false, false, false, false});
}

}  // namespace
}  // namespace vlm::text
