#pragma once

#include <chrono>

namespace vlm::engine {

using Clock = std::chrono::steady_clock;

inline double seconds(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

/// How often a waiting caller looks at its cancellation flag. A signal handler may set that flag,
/// so setting it cannot notify anyone.
inline constexpr std::chrono::milliseconds kCancellationPoll{20};

}  // namespace vlm::engine
