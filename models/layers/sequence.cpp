#include "models/layers/sequence.h"

namespace vlm::models {

Sequence Sequence::fork(Index length) const {
  Sequence copy;
  copy.length_ = length;
  copy.states_.reserve(states_.size());
  for (const auto& state : states_) copy.states_.push_back(state->fork(length));
  return copy;
}

void Sequence::visit_blocks(BlockVisitor visit) const {
  for (const auto& state : states_) state->visit_blocks(visit);
}

}  // namespace vlm::models
