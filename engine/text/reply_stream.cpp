#include "engine/text/reply_stream.h"

#include <algorithm>
#include <utility>

#include "engine/text/thinking.h"
#include "engine/text/tokenizer.h"

namespace vlm::text {

ReplyStream::ReplyStream(const Tokenizer& tokenizer, std::span<const TokenId> prompt,
                         std::vector<std::string> stop_strings, Index reasoning_budget)
    : reasoning_(tokenizer),
      answer_(tokenizer, std::move(stop_strings)),
      reasoning_budget_(reasoning_budget) {
  const ThinkTags tags = think_tags(tokenizer);
  const std::optional<TokenId> open = tokenizer.find(tags.open);
  const std::optional<TokenId> close = tokenizer.find(tags.close);
  if (!open || !close) return;
  open_tag_ = open;
  close_tag_ = close;
  reasoning_.skip_leading_space();
  const auto last_special = std::find_if_not(prompt.rbegin(), prompt.rend(),
                                             [&](TokenId id) { return tokenizer.is_plain(id); });
  is_thinking_ = last_special != prompt.rend() && *last_special == *open;
}

void ReplyStream::push(TokenId token, Piece& piece) {
  if (answer_.is_blank() && token == open_tag_) {
    is_thinking_ = true;
  } else if (answer_.is_blank() && token == close_tag_) {
    is_thinking_ = false;
    piece.reasoning += reasoning_.flush();
    answer_.skip_leading_space();
  } else if (is_thinking_) {
    ++reasoning_tokens_;
    piece.reasoning += reasoning_.push(token);
  } else {
    piece.answer += answer_.push(token);
  }
}

void ReplyStream::flush(Piece& piece) {
  piece.reasoning += reasoning_.flush();
  piece.answer += answer_.flush();
}

std::optional<TokenId> ReplyStream::due_token() const {
  const bool is_spent = reasoning_budget_ > 0 && reasoning_tokens_ >= reasoning_budget_;
  return is_thinking_ && is_spent ? close_tag_ : std::nullopt;
}

}  // namespace vlm::text
