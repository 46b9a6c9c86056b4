#pragma once

#include <optional>
#include <span>

#include "engine/channel.h"
#include "engine/sampling/sampler.h"
#include "engine/steering.h"
#include "engine/text/reply_stream.h"

namespace vlm::engine {

/// Writes one answer, a token from each row of logits, and knows when it ends.
class Writer {
 public:
  struct Limits {
    std::span<const TokenId> end_tokens;
    Index most_tokens = 0;
    bool ends_with_call = false;
  };

  Writer(Sampler sampler, Steering steering, text::ReplyStream reply, const Limits& limits);

  /// Chooses the next token and sends it to `channel`, with its text. It may change `logits`.
  TokenId write(std::span<float> logits, Distribution& scratch, Channel& channel);

  /// Set by the last token.
  std::optional<vlm_finish_reason> finish_reason() const { return finish_reason_; }
  Index tokens_left() const { return limits_.most_tokens - written_; }

 private:
  Sampler sampler_;
  Steering steering_;
  text::ReplyStream reply_;
  Limits limits_;
  Index written_ = 0;
  text::ReplyStream::Piece piece_;
  std::optional<vlm_finish_reason> finish_reason_;
};

}  // namespace vlm::engine
