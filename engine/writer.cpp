#include "engine/writer.h"

#include <algorithm>
#include <utility>

namespace vlm::engine {

Writer::Writer(Sampler sampler, text::ReplyStream reply, std::span<const TokenId> end_tokens,
               Index most_tokens)
    : sampler_(std::move(sampler)),
      reply_(std::move(reply)),
      end_tokens_(end_tokens),
      tokens_left_(most_tokens) {}

TokenId Writer::write(std::span<float> logits, Distribution& scratch, Channel& channel) {
  const Sampler::Choice choice = sampler_.choose(logits, scratch, reply_.due_token());
  const bool is_end = std::ranges::count(end_tokens_, choice.token) > 0;
  const bool is_full = --tokens_left_ == 0;

  piece_.reasoning.clear();
  piece_.answer.clear();
  if (!is_end) reply_.push(choice.token, piece_);
  if (is_end || is_full) reply_.flush(piece_);
  channel.add_token(choice.token, piece_, choice.logprobs);

  if (is_end || reply_.stopped()) {
    finish_reason_ = VLM_FINISH_STOP;
  } else if (is_full) {
    finish_reason_ = VLM_FINISH_LENGTH;
  }
  return choice.token;
}

}  // namespace vlm::engine
