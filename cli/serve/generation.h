#pragma once

#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "cli/serve/http/event.h"
#include "cli/serve/metrics.h"
#include "cli/serve/openai/delta.h"
#include "cli/serve/openai/query.h"
#include "cli/support/clock.h"

namespace vlm::cli::serve {

/// Runs each of a query's choices on a thread of its own, since the library's call blocks and the
/// connection's thread must stay free to watch its client. Destroying it cancels the work.
class Generation {
 public:
  /// It borrows all but `arrival`.
  Generation(const Engine& engine, const Query& query, Metrics& metrics, Clock::time_point arrival);
  Generation(const Generation&) = delete;
  Generation& operator=(const Generation&) = delete;
  ~Generation() { stop(); }

  /// Set by an error, by acceptance and by an end, and in a stream by new text.
  const Event& changed() const { return changed_; }

  // These throw the first error of any choice.

  /// Whether the library has found nothing to refuse.
  bool is_accepted();
  bool has_ended();
  /// One for each choice.
  std::vector<Delta> take();

 private:
  void run(std::size_t choice);
  template <class Change>
  void publish(bool wakes, const Change& change);
  std::unique_lock<std::mutex> lock_unless_failed();
  void stop();

  const Engine& engine_;
  const Query& query_;
  Metrics& metrics_;
  const Clock::time_point arrival_;
  Cancel cancel_;
  Event changed_;

  std::mutex mutex_;
  std::vector<Delta> deltas_;
  std::size_t accepted_ = 0;
  std::size_t ended_ = 0;
  std::exception_ptr error_;

  std::vector<std::thread> threads_;
};

}  // namespace vlm::cli::serve
