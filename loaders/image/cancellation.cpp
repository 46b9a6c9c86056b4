#include "loaders/image/cancellation.h"

#include <utility>

#include "base/error.h"

namespace vlm::loaders {
namespace {

// Kept by thread, so that families cut their pictures without passing it along.
thread_local const FunctionRef<bool()>* in_force = nullptr;

class Scope {
 public:
  explicit Scope(const FunctionRef<bool()>& cancelled)
      : outer_(std::exchange(in_force, &cancelled)) {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() { in_force = outer_; }

 private:
  const FunctionRef<bool()>* outer_;
};

}  // namespace

void run_cancellable(FunctionRef<void()> work, FunctionRef<bool()> cancelled) {
  const Scope scope(cancelled);
  work();
}

Cancellation::Cancellation() : cancelled_(in_force) {}

void Cancellation::throw_if_requested() const {
  if (requested()) fail(ErrorCode::Cancelled, "cancelled");
}

}  // namespace vlm::loaders
