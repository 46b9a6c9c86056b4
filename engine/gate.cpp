#include "engine/gate.h"

#include "engine/clock.h"

namespace vlm::engine {

Gate::Permit Gate::enter(FunctionRef<bool()> cancelled) {
  std::unique_lock lock(mutex_);
  const auto place = line_.emplace(line_.end());
  const auto has_turn = [&] { return place == line_.begin() && free_permits_ > 0; };
  while (!has_turn() && !cancelled()) changed_.wait_for(lock, kCancellationPoll);

  const bool admitted = has_turn();
  if (admitted) --free_permits_;
  line_.erase(place);
  changed_.notify_all();
  return Permit(admitted ? this : nullptr);
}

void Gate::Release::operator()(Gate* gate) const noexcept {
  const std::scoped_lock lock(gate->mutex_);
  ++gate->free_permits_;
  gate->changed_.notify_all();
}

}  // namespace vlm::engine
