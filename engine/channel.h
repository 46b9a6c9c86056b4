#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <span>
#include <vector>

#include "engine/answer.h"
#include "engine/caller.h"

namespace vlm::engine {

/// Carries one answer from the engine's thread to its caller's. Neither waits for the other's
/// work: the engine runs ahead of a slow callback, and a cancelled caller leaves at once.
class Channel {
 public:
  /// Without `streams`, the caller is woken only at the end.
  Channel(Index most_tokens, bool streams);

  // For the engine's thread.

  void report(const PromptProgress& progress) noexcept;
  void add_token(vlm_logprob token, text::TokenRole role, std::span<const vlm_logprob> likeliest,
                 const text::ReplyStream::Piece& piece);
  /// Adds to the counts of tokens that a drafter guessed, and guessed right.
  void count_drafts(Index drafted, Index accepted) noexcept;
  void finish(vlm_finish_reason reason) noexcept;
  void fail(std::exception_ptr error) noexcept;
  /// Whether the caller has left, so that further work is wasted.
  bool abandoned() const { return abandoned_; }

  // For the caller's thread.

  /// Runs the callbacks until the answer ends, and returns it or throws its error. A cancelled
  /// answer has just the tokens that were delivered.
  Answer receive(Caller& caller);

 private:
  /// How far the answer had come with a token.
  struct Mark {
    std::size_t text_size = 0;
    std::size_t reasoning_size = 0;
    std::size_t logprob_count = 0;
    std::size_t call_count = 0;
    text::TokenRole role = text::TokenRole::Tag;
    Clock::time_point time;
  };

  void deliver(Caller& caller, std::unique_lock<std::mutex>& lock);
  Answer take_delivered();

  const Index most_tokens_;
  const bool streams_;
  std::atomic<bool> abandoned_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Answer answer_;
  std::vector<Mark> marks_;  ///< An empty one, then one for each token.
  bool ended_ = false;
  std::exception_ptr error_;
  std::size_t delivered_ = 0;
};

}  // namespace vlm::engine
