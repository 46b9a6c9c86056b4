#include "engine/writer.h"

#include <algorithm>
#include <utility>

namespace vlm::engine {

using text::TokenRole;

Writer::Writer(Sampler sampler, Steering steering, text::ReplyStream reply, const Limits& limits)
    : sampler_(std::move(sampler)),
      steering_(std::move(steering)),
      reply_(std::move(reply)),
      limits_(limits) {}

TokenId Writer::write(std::span<float> logits, Distribution& scratch, Channel& channel) {
  const Sampler::Choice choice = sampler_.choose(logits, scratch, steering_.restriction(reply_));
  ++written_;
  piece_.clear();
  const bool is_end = std::ranges::count(limits_.end_tokens, choice.token) > 0;
  const TokenRole role = is_end ? TokenRole::Tag : reply_.push(choice.token, piece_);
  if (role == TokenRole::Answer || role == TokenRole::Call) steering_.accept(choice.token, reply_);

  const bool is_whole =
      is_end || steering_.is_done() || (limits_.ends_with_call && reply_.has_called());
  if (is_whole || tokens_left() == 0) reply_.flush(piece_, !is_whole);
  channel.add_token({choice.token, choice.logprob}, role, choice.logprobs, piece_);

  if (is_whole || reply_.stopped()) {
    finish_reason_ = reply_.has_called() ? VLM_FINISH_TOOL_CALLS : VLM_FINISH_STOP;
  } else if (tokens_left() == 0) {
    finish_reason_ = VLM_FINISH_LENGTH;
  }
  return choice.token;
}

}  // namespace vlm::engine
