#pragma once

#include <memory>
#include <vector>

#include "base/matrix.h"
#include "kernels/attention/pages.h"
#include "models/layers/sequence.h"

namespace vlm::models::dspark {

/// What the drafter keeps of one sequence. Positions that have left a layer's window stay, as the
/// sequence may be forked at any of them.
class Context final : public DraftContext {
 public:
  /// Generated rows' taps wait until a draft needs them, or until there are this many. So while no
  /// drafts are made, few passes pay for reading the weights that turn taps into keys and values.
  static constexpr Index kMostWaiting = 16;

  Context(std::vector<kernels::KeyValuePages> layers, Index tap_size);

  std::unique_ptr<DraftContext> fork(Index length) const override;
  void visit_blocks(BlockVisitor visit) const override;

  kernels::KeyValuePages& pages(Index layer) { return layers_[layer]; }
  /// The positions whose keys and values are in the pages. Blocks are written after them.
  Index stored() const { return stored_; }
  /// The taps of the positions that follow those.
  ConstRows waiting() const {
    return {waiting_.data(), std::ssize(waiting_) / tap_size_, tap_size_};
  }

  void add_waiting(ConstRows taps);
  /// Notes that the pages now hold `length` positions, the waiting ones among them.
  void set_stored(Index length);

 private:
  std::vector<kernels::KeyValuePages> layers_;
  Index tap_size_;
  Index stored_ = 0;
  std::vector<float> waiting_;
};

}  // namespace vlm::models::dspark
