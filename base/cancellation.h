#pragma once

#include <utility>

#include "base/error.h"
#include "base/function_ref.h"

namespace vlm {

/// While it lives, long work on this thread asks `cancelled` now and then whether to give up. That
/// spares the tokenizer, the decoders and each family's image plan a parameter to pass along.
class CancellationScope {
 public:
  /// It borrows `cancelled`, which must not throw, must be thread-safe, and stays true once it is.
  explicit CancellationScope(const FunctionRef<bool()>& cancelled)
      : outer_(std::exchange(innermost, &cancelled)) {}
  explicit CancellationScope(FunctionRef<bool()>&&) = delete;
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope() { innermost = outer_; }

  /// For a callback of a C library, which no exception may leave.
  static bool is_cancelled() { return innermost != nullptr && (*innermost)(); }
  /// For threads that a codec starts. Null outside any scope.
  static const FunctionRef<bool()>* current() { return innermost; }

 private:
  static inline thread_local const FunctionRef<bool()>* innermost = nullptr;

  const FunctionRef<bool()>* outer_;
};

/// Costs a few nanoseconds. Call it at least once in 10 ms of work.
inline void throw_if_cancelled() {
  if (CancellationScope::is_cancelled()) throw Error(ErrorCode::Cancelled, "cancelled");
}

}  // namespace vlm
