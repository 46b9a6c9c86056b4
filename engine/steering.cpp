#include "engine/steering.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace vlm::engine {

Steering::Steering(Demands demands, std::span<const TokenId> end_tokens)
    : demands_(std::move(demands)),
      end_tokens_(end_tokens),
      stage_(demands_.answer || demands_.must_call ? Stage::Start : Stage::Free) {}

Restriction Steering::restriction(const text::ReplyStream& reply) {
  allowed_.clear();
  if (const std::optional<TokenId> due = reply.due_token()) {
    allowed_.push_back(*due);
    return {.tokens = allowed_};
  }
  if (reply.is_thinking()) {
    return stage_ == Stage::Start ? Restriction{.barred = end_tokens_} : Restriction();
  }
  switch (stage_) {
    case Stage::Start:
      allow(reply.possible_tags());
      allow(demands_.line_breaks);
      allow_headings();
      return {allowed_, demands_.answer.get()};
    case Stage::Answer:
      if (demands_.answer->may_end()) allow(end_tokens_);
      return {allowed_, demands_.answer.get()};
    case Stage::Heading: allow_headings(); return {.tokens = allowed_};
    case Stage::Arguments: return {.constraint = arguments(), .barred = end_tokens_};
    case Stage::Ending: return {.tokens = std::span(demands_.call_ending).subspan(written_, 1)};
    default: return {.barred = demands_.barred};
  }
}

void Steering::accept(TokenId token, const text::ReplyStream& reply) {
  switch (stage_) {
    case Stage::Free:
      if (starts_call(token)) follow_heading(token);
      break;
    case Stage::Start:
      demands_.line_breaks.clear();
      if (starts_call(token)) {
        follow_heading(token);
      } else if (demands_.answer) {
        follow_answer(token, reply);
      }
      break;
    case Stage::Answer: follow_answer(token, reply); break;
    case Stage::Heading: follow_heading(token); break;
    case Stage::Arguments:
      if (arguments() == nullptr) break;
      arguments()->accept(token);
      if (arguments()->may_end()) stage_ = Stage::Ending;
      break;
    case Stage::Ending:
      if (++written_ == demands_.call_ending.size()) stage_ = Stage::Done;
      break;
    case Stage::Done: break;
  }
  if (stage_ == Stage::Arguments && (reply.has_called() || !reply.is_calling()))
    stage_ = Stage::Done;
}

void Steering::allow(std::span<const TokenId> tokens) {
  for (const TokenId token : tokens) {
    if (std::ranges::count(allowed_, token) == 0) allowed_.push_back(token);
  }
}

void Steering::allow_headings() {
  for (const CallScript& call : demands_.calls) allow(std::span(call.heading).subspan(written_, 1));
}

bool Steering::starts_call(TokenId token) const {
  return std::ranges::any_of(demands_.calls,
                             [&](const CallScript& call) { return call.heading.front() == token; });
}

void Steering::follow_heading(TokenId token) {
  std::erase_if(demands_.calls,
                [&](const CallScript& call) { return call.heading[written_] != token; });
  stage_ = Stage::Heading;
  if (++written_ < demands_.calls.front().heading.size()) return;
  stage_ = Stage::Arguments;
  written_ = 0;
}

void Steering::follow_answer(TokenId token, const text::ReplyStream& reply) {
  demands_.answer->accept(token);
  if (reply.has_begun()) stage_ = demands_.answer->is_finished() ? Stage::Done : Stage::Answer;
}

}  // namespace vlm::engine
