#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "base/integers.h"
#include "kernels/pieces.h"

namespace vlm::models {

/// Told of each block of memory that a sequence holds. Forks share blocks, and a shared block has
/// the same identity in each.
using BlockVisitor = FunctionRef<void(const void* identity, Index bytes)>;

/// What one layer remembers of one sequence.
class MixerState {
 public:
  virtual ~MixerState() = default;
  /// The state after the first `length` positions. Neither copy sees the other's later rows.
  virtual std::unique_ptr<MixerState> fork(Index length) const = 0;
  virtual void visit_blocks(BlockVisitor visit) const = 0;
};

/// The positions that a decoder has seen. Its memory grows with them.
class Sequence {
 public:
  Index length() const { return length_; }

  /// A sequence of this one's first `length` positions. It is cheap: their memory is shared.
  Sequence fork(Index length) const;
  void visit_blocks(BlockVisitor visit) const;

  MixerState& state(Index layer) { return *states_[layer]; }

 private:
  friend class Decoder;
  std::vector<std::unique_ptr<MixerState>> states_;
  Index length_ = 0;
};

/// Rows to append to one sequence. A batch is a list of spans, each of a different sequence.
struct Span {
  Sequence* sequence = nullptr;
  std::span<const TokenId> ids;
  /// Empty, or for each row an embedding that replaces its token's, or null to keep that.
  std::span<const float* const> embeddings;
  /// How many of the last rows need logits.
  Index logit_rows = 0;
};

/// Numbers a batch's rows.
inline auto rows_of(std::span<const Span> spans) {
  return kernels::Pieces(spans, [](const Span& span) { return std::ssize(span.ids); });
}

}  // namespace vlm::models
