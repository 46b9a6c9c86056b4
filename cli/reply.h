#pragma once

#include <span>

#include "cli/conversation.h"
#include "cli/support/clock.h"

namespace vlm::cli {

/// Generates an answer and shows it: as streamed text or as JSON on standard output, with
/// reasoning, progress and timings on standard error. The first token's time counts from `start`.
Result reply(const Engine& engine, const Options& options, std::span<const Turn> turns,
             Clock::time_point start);

}  // namespace vlm::cli
