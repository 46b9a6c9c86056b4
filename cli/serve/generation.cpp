#include "cli/serve/generation.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace vlm::cli::serve {

Generation::Generation(const Engine& engine, const Query& query, Metrics& metrics,
                       Clock::time_point arrival)
    : engine_(engine),
      query_(query),
      metrics_(metrics),
      arrival_(arrival),
      deltas_(query.choice_count()) {
  try {
    for (std::size_t choice = 0; choice < query.choice_count(); ++choice) {
      threads_.emplace_back(&Generation::run, this, choice);
    }
  } catch (...) {
    stop();
    throw;
  }
}

bool Generation::is_accepted() {
  const std::unique_lock lock = lock_unless_failed();
  return accepted_ == deltas_.size();
}

bool Generation::has_ended() {
  const std::unique_lock lock = lock_unless_failed();
  return ended_ == deltas_.size();
}

std::vector<Delta> Generation::take() {
  const std::unique_lock lock = lock_unless_failed();
  return std::exchange(deltas_, std::vector<Delta>(deltas_.size()));
}

template <class Change>
void Generation::publish(bool wakes, const Change& change) {
  {
    const std::scoped_lock lock(mutex_);
    change();
  }
  if (wakes) changed_.set();
}

void Generation::run(std::size_t choice) try {
  // Tokens wait for their text, so that those of a stop string are never sent.
  std::vector<ScoredToken> held;
  const auto release_held = [&] {
    std::ranges::move(held, std::back_inserter(deltas_[choice].tokens));
    held.clear();
  };

  Callbacks callbacks;
  callbacks.on_accepted = [&](std::size_t) { publish(query_.stream, [&] { ++accepted_; }); };
  callbacks.on_token = [&](const vlm_token& token) {
    if (!query_.settings.logprobs || !token.is_answer) return;
    ScoredToken& scored = held.emplace_back();
    scored.chosen = {token.id, token.logprob};
    scored.likeliest.assign(token.likeliest, token.likeliest + token.likeliest_count);
  };
  callbacks.on_reasoning = [&](std::string_view text) {
    publish(query_.stream, [&] { deltas_[choice].reasoning += text; });
  };
  callbacks.on_text = [&](std::string_view text) {
    publish(query_.stream, [&] {
      deltas_[choice].text += text;
      release_held();
    });
  };

  const double waited_s = seconds_since(arrival_);
  Result result = query_.generate(engine_, choice, cancel_, callbacks);
  metrics_.count_answer(result, waited_s);
  publish(true, [&] {
    if (result->finish_reason == VLM_FINISH_LENGTH) release_held();
    deltas_[choice].result = std::move(result);
    ++ended_;
  });
} catch (...) {
  publish(true, [&] {
    if (!error_) error_ = std::current_exception();
  });
}

std::unique_lock<std::mutex> Generation::lock_unless_failed() {
  std::unique_lock lock(mutex_);
  if (error_) std::rethrow_exception(error_);
  return lock;
}

void Generation::stop() {
  cancel_.set();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace vlm::cli::serve
