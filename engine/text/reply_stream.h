#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/text/output_stream.h"
#include "engine/text/tools/call_stream.h"

namespace vlm::text {

enum class TokenRole { Tag, Reasoning, Answer, Call };

/// Parts what a model writes into its reasoning, its answer and its tool calls, as it comes. Only
/// the tokens <think> and </think> count as tags, never text that spells them, and only before the
/// answer.
class ReplyStream {
 public:
  /// What a step adds to each, the texts as OutputStream gives them.
  struct Piece {
    std::string reasoning;
    std::string answer;
    std::vector<ToolCall> calls;

    void clear() {
      reasoning.clear();
      answer.clear();
      calls.clear();
    }
  };

  /// `prompt` may leave the reasoning open. Stop strings apply to the answer alone. A
  /// `reasoning_budget` of 0 is no limit. Without `calls`, none are looked for.
  ReplyStream(const Tokenizer& tokenizer, std::span<const TokenId> prompt,
              std::vector<std::string> stop_strings, Index reasoning_budget,
              std::optional<CallStream> calls = {});

  /// For an answer that goes on from the prompt's last word.
  void keep_first_space() { answer_.keep_first_space(); }

  /// Each appends to `piece`.
  TokenRole push(TokenId token, Piece& piece);
  void flush(Piece& piece, bool is_cut_short = false);

  bool is_thinking() const { return is_thinking_; }
  bool is_calling() const { return calls_ && calls_->is_inside(); }
  bool has_called() const { return calls_ && calls_->call_count() > 0; }
  /// Whether there has been more than reasoning and white space.
  bool has_begun() const { return !answer_.is_blank() || is_calling() || has_called(); }
  bool stopped() const { return answer_.stopped(); }

  /// Both tags, at the first token after a prompt that leaves thinking to the model.
  std::span<const TokenId> possible_tags() const;
  /// The closing tag, once the reasoning has used up its budget.
  std::optional<TokenId> due_token() const;

 private:
  TokenRole push_answer(TokenId token, Piece& piece);

  std::optional<std::array<TokenId, 2>> tags_;  ///< The opening and the closing one.
  OutputStream reasoning_;
  OutputStream answer_;
  std::optional<CallStream> calls_;
  Index reasoning_budget_;
  Index reasoning_tokens_ = 0;
  bool is_thinking_ = false;
  bool is_undecided_ = false;
};

}  // namespace vlm::text
