#pragma once

#include "base/function_ref.h"

namespace vlm::loaders {

/// Runs `work` on this thread. Once `cancelled` returns true, whatever it does to a picture, from
/// decoding to resizing, throws a Cancelled error. `cancelled` is called often, and from codecs'
/// own threads: it must be quick and thread-safe, must not throw, and once true must stay true.
void run_cancellable(FunctionRef<void()> work, FunctionRef<bool()> cancelled);

/// The cancellation in force where this is constructed, if there is one. Any thread may ask it.
class Cancellation {
 public:
  Cancellation();

  bool requested() const { return cancelled_ != nullptr && (*cancelled_)(); }
  void throw_if_requested() const;

 private:
  const FunctionRef<bool()>* cancelled_;
};

}  // namespace vlm::loaders
