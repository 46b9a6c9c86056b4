#include "engine/text/reply_stream.h"

#include <algorithm>
#include <utility>

#include "engine/text/thinking.h"
#include "engine/text/tokenizer.h"

namespace vlm::text {

ReplyStream::ReplyStream(const Tokenizer& tokenizer, std::span<const TokenId> prompt,
                         std::vector<std::string> stop_strings, Index reasoning_budget,
                         std::optional<CallStream> calls)
    : reasoning_(tokenizer),
      answer_(tokenizer, std::move(stop_strings)),
      calls_(std::move(calls)),
      reasoning_budget_(reasoning_budget) {
  const ThinkTags spellings = think_tags(tokenizer);
  const std::optional<TokenId> open = tokenizer.find(spellings.open);
  const std::optional<TokenId> close = tokenizer.find(spellings.close);
  if (!open || !close) return;
  tags_ = {*open, *close};
  reasoning_.skip_leading_space();
  const auto last_special = std::find_if_not(prompt.rbegin(), prompt.rend(),
                                             [&](TokenId id) { return tokenizer.is_plain(id); });
  const auto ends_with = [&](TokenId tag) {
    return last_special != prompt.rend() && *last_special == tag;
  };
  is_thinking_ = ends_with(*open);
  is_undecided_ = !is_thinking_ && !ends_with(*close);
}

TokenRole ReplyStream::push(TokenId token, Piece& piece) {
  is_undecided_ = false;
  if (tags_ && !has_begun() && std::ranges::count(*tags_, token) > 0) {
    is_thinking_ = token == tags_->front();
    if (!is_thinking_) {
      piece.reasoning += reasoning_.flush();
      answer_.skip_leading_space();
    }
    return TokenRole::Tag;
  }
  if (!is_thinking_) return push_answer(token, piece);
  ++reasoning_tokens_;
  piece.reasoning += reasoning_.push(token);
  return TokenRole::Reasoning;
}

void ReplyStream::flush(Piece& piece, bool is_cut_short) {
  piece.reasoning += reasoning_.flush();
  if (calls_) piece.answer += answer_.push_bytes(calls_->flush(is_cut_short, piece.calls));
  piece.answer += answer_.flush();
}

std::span<const TokenId> ReplyStream::possible_tags() const {
  return tags_ && is_undecided_ ? *tags_ : std::span<const TokenId>();
}

std::optional<TokenId> ReplyStream::due_token() const {
  const bool is_spent = reasoning_budget_ > 0 && reasoning_tokens_ >= reasoning_budget_;
  return tags_ && is_thinking_ && is_spent ? std::optional(tags_->back()) : std::nullopt;
}

TokenRole ReplyStream::push_answer(TokenId token, Piece& piece) {
  if (!calls_) {
    piece.answer += answer_.push(token);
    return TokenRole::Answer;
  }
  const bool was_calling = is_calling();
  piece.answer += answer_.push_bytes(calls_->push(token, piece.calls));
  return was_calling || is_calling() ? TokenRole::Call : TokenRole::Answer;
}

}  // namespace vlm::text
