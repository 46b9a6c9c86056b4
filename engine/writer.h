#pragma once

#include <optional>
#include <span>

#include "engine/channel.h"
#include "engine/sampling/sampler.h"
#include "engine/text/reply_stream.h"

namespace vlm::engine {

/// Writes one answer, a token from each row of logits, and knows when it ends.
class Writer {
 public:
  Writer(Sampler sampler, text::ReplyStream reply, std::span<const TokenId> end_tokens,
         Index most_tokens);

  /// Chooses the next token and sends it to `channel`, with its text. It may change `logits`.
  TokenId write(std::span<float> logits, Distribution& scratch, Channel& channel);

  /// Set by the last token.
  std::optional<vlm_finish_reason> finish_reason() const { return finish_reason_; }
  Index tokens_left() const { return tokens_left_; }

 private:
  Sampler sampler_;
  text::ReplyStream reply_;
  std::span<const TokenId> end_tokens_;
  Index tokens_left_;
  text::ReplyStream::Piece piece_;
  std::optional<vlm_finish_reason> finish_reason_;
};

}  // namespace vlm::engine
