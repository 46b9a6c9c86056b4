#pragma once

#include "vlm/vlm.h"

namespace vlm::cli {

/// Unwinds the stack after Ctrl-C. It is no std::exception, so nothing takes it for a failure.
struct Interrupted {};

/// From here on, Ctrl-C cancels the engine's work and wakes a blocked system call.
void catch_interrupts();

/// The flag to give each request.
const vlm_cancel* interrupt_flag();

/// Does what Ctrl-C does.
void interrupt();
bool interrupted();
void throw_if_interrupted();
void clear_interrupt();

/// Dies of SIGINT, which a calling shell needs to see in order to stop its own loop.
[[noreturn]] void exit_interrupted();

}  // namespace vlm::cli
