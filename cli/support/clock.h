#pragma once

#include <chrono>
#include <ctime>

namespace vlm::cli {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline double seconds_since(Clock::time_point start) {
  return Seconds(Clock::now() - start).count();
}

/// When the process started, provided that main() asks first. Until then it has only been linking
/// libraries, on one thread, so its CPU time is its age. The kernel's own record is coarser, and
/// would count whatever a script did before its `exec`.
inline Clock::time_point process_start() {
  static const Clock::time_point start =
      Clock::now() - std::chrono::duration_cast<Clock::duration>(
                         Seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC));
  return start;
}

}  // namespace vlm::cli
