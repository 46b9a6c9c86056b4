#include "engine/channel.h"

#include <algorithm>
#include <utility>

namespace vlm::engine {
namespace {

constexpr Index kReservedBytesPerToken = 8;

}  // namespace

Channel::Channel(Index most_tokens, bool streams)
    : most_tokens_(most_tokens), streams_(streams), marks_(1) {
  const Index tokens = std::min(most_tokens, kReservedTokens);
  answer_.text.reserve(tokens * kReservedBytesPerToken);
  answer_.reasoning.reserve(tokens * kReservedBytesPerToken);
  answer_.tokens.reserve(tokens);
  answer_.token_logprobs.reserve(tokens);
  marks_.reserve(tokens + 1);
}

void Channel::report(const PromptProgress& progress) noexcept {
  const std::scoped_lock lock(mutex_);
  answer_.prompt = progress;
  if (streams_) changed_.notify_one();
}

void Channel::add_token(vlm_logprob token, text::TokenRole role,
                        std::span<const vlm_logprob> likeliest,
                        const text::ReplyStream::Piece& piece) {
  const std::scoped_lock lock(mutex_);
  answer_.text += piece.answer;
  answer_.reasoning += piece.reasoning;
  answer_.tokens.push_back(token.id);
  answer_.token_logprobs.push_back(token.logprob);
  answer_.logprobs.insert(answer_.logprobs.end(), likeliest.begin(), likeliest.end());
  answer_.calls.insert(answer_.calls.end(), piece.calls.begin(), piece.calls.end());
  marks_.push_back({answer_.text.size(), answer_.reasoning.size(), answer_.logprobs.size(),
                    answer_.calls.size(), role, Clock::now()});
  if (streams_) changed_.notify_one();
}

void Channel::count_drafts(Index drafted, Index accepted) noexcept {
  const std::scoped_lock lock(mutex_);
  answer_.drafted += drafted;
  answer_.accepted += accepted;
}

void Channel::finish(vlm_finish_reason reason) noexcept {
  const std::scoped_lock lock(mutex_);
  answer_.finish_reason = reason;
  ended_ = true;
  changed_.notify_one();
}

void Channel::fail(std::exception_ptr error) noexcept {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
  ended_ = true;
  changed_.notify_one();
}

Answer Channel::receive(Caller& caller) {
  std::unique_lock lock(mutex_);
  try {
    deliver(caller, lock);
  } catch (...) {
    abandoned_ = true;
    throw;
  }
  abandoned_ = true;
  if (error_ && !caller.cancelled()) std::rethrow_exception(error_);
  return take_delivered();
}

void Channel::deliver(Caller& caller, std::unique_lock<std::mutex>& lock) {
  const auto unlocked = [&](const auto& callbacks) {
    lock.unlock();
    callbacks();
    lock.lock();
  };
  Count views;
  Count rows;
  text::ReplyStream::Piece piece;
  std::vector<vlm_logprob> likeliest;
  while (!caller.cancelled()) {
    if (views != answer_.prompt.views) {
      views = answer_.prompt.views;
      unlocked([&] { caller.progress(VLM_PHASE_ENCODE, views.done, views.total); });
    } else if (rows != answer_.prompt.rows) {
      rows = answer_.prompt.rows;
      unlocked([&] { caller.progress(VLM_PHASE_PREFILL, rows.done, rows.total); });
    } else if (delivered_ + 1 < marks_.size()) {
      const Mark& from = marks_[delivered_];
      const Mark& to = marks_[++delivered_];
      piece.answer.assign(answer_.text, from.text_size, to.text_size - from.text_size);
      piece.reasoning.assign(answer_.reasoning, from.reasoning_size,
                             to.reasoning_size - from.reasoning_size);
      const auto listed =
          std::span(answer_.logprobs).first(to.logprob_count).subspan(from.logprob_count);
      likeliest.assign(listed.begin(), listed.end());
      const vlm_token token{answer_.tokens[delivered_ - 1], answer_.token_logprobs[delivered_ - 1],
                            to.role == text::TokenRole::Answer, likeliest.data(), likeliest.size()};
      unlocked([&] {
        caller.token(token, piece);
        caller.progress(VLM_PHASE_GENERATE, static_cast<Index>(delivered_), most_tokens_);
      });
    } else if (ended_) {
      return;
    } else if (caller.has_flag()) {
      changed_.wait_for(lock, kCancellationPoll);
    } else {
      changed_.wait(lock);
    }
  }
  answer_.finish_reason = VLM_FINISH_CANCELLED;
}

Answer Channel::take_delivered() {
  Answer answer = std::exchange(answer_, {});
  const Mark& last = marks_[delivered_];
  answer.text.resize(last.text_size);
  answer.reasoning.resize(last.reasoning_size);
  answer.tokens.resize(delivered_);
  answer.token_logprobs.resize(delivered_);
  answer.logprobs.resize(last.logprob_count);
  answer.calls.resize(last.call_count);
  answer.reasoning_tokens = std::ranges::count(std::span(marks_).first(delivered_ + 1),
                                               text::TokenRole::Reasoning, &Mark::role);
  if (delivered_ > 0) {
    answer.first_token_at = marks_[1].time;
    answer.last_token_at = last.time;
  }
  return answer;
}

}  // namespace vlm::engine
