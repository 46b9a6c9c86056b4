#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "base/function_ref.h"
#include "base/integers.h"
#include "base/memory.h"

namespace vlm::kernels {

/// Threads that stand by, in one OpenMP region, while their leader runs serial code and hands them
/// loops.
///
/// Each worker starts on its own run of a loop's pieces, which keeps its reads sequential, and then
/// takes pieces from the ends of the others' runs. A loop is over when its pieces are, not when
/// every worker has turned up, so a slow or descheduled thread holds up only the piece that it has.
class Team {
 public:
  using Task = FunctionRef<void(Index piece, int worker)>;

  explicit Team(int size) : runs_(size) {}

  int size() const { return static_cast<int>(runs_.size()); }

  /// Calls `work` on this thread, as the leader.
  void lead(FunctionRef<void()> work, FunctionRef<bool()> cancelled);

  /// For the leader. `task` must not throw. Returns false if cancellation skipped any piece.
  bool share(Index pieces, Task task);

 private:
  struct Range {
    std::int32_t first, end;
  };
  struct alignas(2 * kCacheLine) Run {
    std::atomic<Range> pieces{};
  };

  void follow(int worker, std::uint32_t seen);
  void take_pieces(int worker);
  void announce();

  std::vector<Run> runs_;
  const FunctionRef<bool()>* cancelled_ = nullptr;

  alignas(2 * kCacheLine) std::atomic<std::uint32_t> announcements_{0};
  std::atomic<bool> dismissed_{false};
  std::atomic<bool> abandoned_{false};
  const Task* task_ = nullptr;

  alignas(2 * kCacheLine) std::atomic<std::int32_t> unfinished_{0};
};

}  // namespace vlm::kernels
