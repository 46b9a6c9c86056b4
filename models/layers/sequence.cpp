#include "models/layers/sequence.h"

#include <utility>

#include "base/error.h"

namespace vlm::models {

Sequence Sequence::fork(Index length) const {
  if (is_recurrent() && length != length_) {
    fail(ErrorCode::InvalidArgument, "a recurrent sequence of {} positions cannot go back to {}",
         length_, length);
  }
  Sequence copy;
  copy.length_ = length;
  copy.recurrent_ = recurrent_;
  copy.states_.reserve(states_.size());
  for (const auto& state : states_) copy.states_.push_back(state ? state->fork(length) : nullptr);
  if (draft_) copy.draft_ = draft_->fork(length);
  return copy;
}

void Sequence::visit_blocks(BlockVisitor visit) const {
  for (const auto& state : states_) {
    if (state) state->visit_blocks(visit);
  }
  if (draft_) draft_->visit_blocks(visit);
  for (const Buffer<float>* block : {recurrent_.get(), next_recurrent_.get()}) {
    if (block != nullptr) visit(block, block->size() * Index{sizeof(float)});
  }
}

void Sequence::begin_pass() {
  if (is_recurrent() && !next_recurrent_) {
    next_recurrent_ = std::make_shared<Buffer<float>>(recurrent_->size());
  }
}

void Sequence::end_pass(Index rows) noexcept {
  if (rows == 0) return;
  length_ += rows;
  std::swap(recurrent_, next_recurrent_);
  if (next_recurrent_.use_count() > 1) next_recurrent_.reset();  // A fork still reads it.
}

}  // namespace vlm::models
