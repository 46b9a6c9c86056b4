#pragma once

#include <string>
#include <vector>

#include "base/integers.h"
#include "engine/clock.h"
#include "engine/text/message.h"
#include "vlm/vlm.h"

namespace vlm::engine {

/// Room for this many tokens is made at the start. A longer answer doubles it now and then.
inline constexpr Index kReservedTokens = 4096;

/// A total of zero means that the phase has not begun.
struct Count {
  Index done = 0;
  Index total = 0;

  bool operator==(const Count&) const = default;
};

/// The work before the first token.
struct PromptProgress {
  Count views;
  Count rows;
  Index cached_rows = 0;
  Clock::duration encode_time{};
  Clock::duration prefill_time{};
};

struct Answer {
  std::string text;
  std::string reasoning;
  std::vector<TokenId> tokens;
  std::vector<float> token_logprobs;
  std::vector<vlm_logprob> logprobs;  ///< Equally many for each token.
  std::vector<text::ToolCall> calls;
  Index reasoning_tokens = 0;
  vlm_finish_reason finish_reason = VLM_FINISH_CANCELLED;
  PromptProgress prompt;
  Index drafted = 0;
  Index accepted = 0;
  Clock::time_point first_token_at;
  Clock::time_point last_token_at;
};

}  // namespace vlm::engine
