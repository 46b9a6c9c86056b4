#pragma once

#include "base/function_ref.h"
#include "engine/arguments.h"
#include "vlm/vlm.h"

namespace vlm::engine {

/// The body of every entry point of the C API that can fail. An exception becomes a status, and
/// its message the thread's last error.
vlm_status guarded(FunctionRef<void()> work) noexcept;

/// The same, for an entry point that hands over an object. `make` returns a unique_ptr.
template <class T, class Make>
vlm_status create(T** object, const Make& make) noexcept {
  return guarded([&] {
    *require(object, "the pointer for the result") = nullptr;
    *object = make().release();
  });
}

const char* last_error() noexcept;

}  // namespace vlm::engine
