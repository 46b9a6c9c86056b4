#pragma once

#include <unistd.h>

namespace vlm {

/// Remembers the process that made it. A child of fork() has its memory, but none of its threads.
class OwningProcess {
 public:
  bool is_current() const { return id_ == getpid(); }

 private:
  pid_t id_ = getpid();
};

}  // namespace vlm
