#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "base/function_ref.h"
#include "base/integers.h"

namespace vlm::engine {

/// A semaphore that serves its callers in order, and that they can give up on.
class Gate {
  struct Release {
    void operator()(Gate* gate) const noexcept;
  };

 public:
  /// Any thread may destroy it, which lets the next caller in.
  using Permit = std::unique_ptr<Gate, Release>;

  explicit Gate(Index permits) : free_permits_(permits) {}

  /// Waits for a permit. Returns none once `cancelled` is true.
  Permit enter(FunctionRef<bool()> cancelled);

 private:
  struct Waiter {};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Waiter> line_;
  Index free_permits_;
};

}  // namespace vlm::engine
