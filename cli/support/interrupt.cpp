#include "cli/support/interrupt.h"

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "vlm/vlm.hpp"

namespace vlm::cli {
namespace {

std::atomic<bool> pending = false;
vlm_cancel* cancel = nullptr;  // Never freed: a signal may arrive at any time.

}  // namespace

void catch_interrupts() {
  check(vlm_cancel_create(&cancel));
  struct sigaction action {};
  action.sa_handler = [](int) { interrupt(); };
  sigaction(SIGINT, &action, nullptr);
}

const vlm_cancel* interrupt_flag() { return cancel; }

void interrupt() {
  pending = true;
  vlm_cancel_set(cancel);
}

bool interrupted() { return pending; }

void throw_if_interrupted() {
  if (pending) throw Interrupted();
}

void clear_interrupt() {
  vlm_cancel_reset(cancel);
  pending = false;
}

void exit_interrupted() {
  std::signal(SIGINT, SIG_DFL);
  std::raise(SIGINT);
  std::_Exit(128 + SIGINT);  // A container's first process is spared the signal.
}

}  // namespace vlm::cli
