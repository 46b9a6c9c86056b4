#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/text/output_stream.h"

namespace vlm::text {

/// Parts what a model writes into its reasoning and its answer, as it comes. Only the tokens
/// <think> and </think> count as tags, never text that spells them, and only before the answer.
class ReplyStream {
 public:
  /// What a step adds to each, as OutputStream gives it.
  struct Piece {
    std::string reasoning;
    std::string answer;
  };

  /// `prompt` may leave the reasoning open. Stop strings apply to the answer alone. A
  /// `reasoning_budget` of 0 is no limit.
  ReplyStream(const Tokenizer& tokenizer, std::span<const TokenId> prompt,
              std::vector<std::string> stop_strings, Index reasoning_budget);

  /// Each appends to `piece`.
  void push(TokenId token, Piece& piece);
  void flush(Piece& piece);

  bool stopped() const { return answer_.stopped(); }
  /// The closing tag, once the reasoning has used up its budget.
  std::optional<TokenId> due_token() const;

 private:
  std::optional<TokenId> open_tag_;  ///< Both or neither are set.
  std::optional<TokenId> close_tag_;
  OutputStream reasoning_;
  OutputStream answer_;
  Index reasoning_budget_;
  Index reasoning_tokens_ = 0;
  bool is_thinking_ = false;
};

}  // namespace vlm::text
