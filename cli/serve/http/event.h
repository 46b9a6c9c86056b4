#pragma once

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/support/failure.h"

namespace vlm::cli::serve {

/// A flag that poll() can wait for, beside a socket.
class Event {
 public:
  Event() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (descriptor_ < 0) fail_to("create", "an event");
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { close(descriptor_); }

  /// Safe in a signal handler.
  void set() const { eventfd_write(descriptor_, 1); }

  void clear() const {
    eventfd_t count = 0;
    eventfd_read(descriptor_, &count);
  }

  pollfd watch() const { return {descriptor_, POLLIN, 0}; }

 private:
  int descriptor_;
};

}  // namespace vlm::cli::serve
