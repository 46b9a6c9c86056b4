#pragma once

#include <atomic>

#include "base/integers.h"

namespace vlm::engine {

/// Counts itself while it lives.
class Counted {
 public:
  explicit Counted(std::atomic<Index>& count) : count_(count) { ++count_; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::atomic<Index>& count_;
};

}  // namespace vlm::engine
