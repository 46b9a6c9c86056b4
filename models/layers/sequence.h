#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "base/integers.h"
#include "base/memory.h"
#include "kernels/pieces.h"

namespace vlm::models {

/// Told of each block of memory that a sequence holds. Forks share blocks, and a shared block has
/// the same identity in each.
using BlockVisitor = FunctionRef<void(const void* identity, Index bytes)>;

/// What one layer keeps of each position of one sequence.
class MixerState {
 public:
  virtual ~MixerState() = default;
  /// The state after the first `length` positions. Neither copy sees the other's later rows.
  virtual std::unique_ptr<MixerState> fork(Index length) const = 0;
  virtual void visit_blocks(BlockVisitor visit) const = 0;
};

/// What a drafter keeps of one sequence.
class DraftContext {
 public:
  virtual ~DraftContext() = default;
  /// The context after the first `length` positions. Neither copy sees the other's later rows.
  virtual std::unique_ptr<DraftContext> fork(Index length) const = 0;
  virtual void visit_blocks(BlockVisitor visit) const = 0;
  /// Whether a fork of that length also depends on the row that followed there.
  virtual bool looks_ahead(Index /*length*/) const { return false; }
};

/// The positions that a decoder has seen. Its memory grows with them.
class Sequence {
 public:
  Index length() const { return length_; }

  /// Whether some layer sums up the past in a state that each row replaces. Such a sequence can be
  /// forked only at its end, so fork it on passing any point that may be wanted again.
  bool is_recurrent() const { return recurrent_ != nullptr; }

  /// A sequence of this one's first `length` positions. It is cheap: their memory is shared.
  /// Throws if the sequence is recurrent and `length` is not its own.
  Sequence fork(Index length) const;
  void visit_blocks(BlockVisitor visit) const;

  MixerState& state(Index layer) { return *states_[layer]; }

  /// The context is forked and counted with the sequence, and must see all its rows.
  void set_draft_context(std::unique_ptr<DraftContext> context) { draft_ = std::move(context); }
  /// Null if it has none.
  DraftContext* draft_context() const { return draft_.get(); }

 private:
  friend class Decoder;
  friend struct Pass;

  /// A pass reads one copy of the recurrent state and writes another. So it can be abandoned at any
  /// point, and forks need copy nothing.
  void begin_pass();
  void end_pass(Index rows) noexcept;

  std::vector<std::unique_ptr<MixerState>> states_;  ///< Null for a layer that keeps none.
  std::shared_ptr<Buffer<float>> recurrent_;         ///< Of all layers, end to end.
  std::shared_ptr<Buffer<float>> next_recurrent_;
  std::unique_ptr<DraftContext> draft_;
  Index length_ = 0;
};

/// Where RoPE places a row, on each axis that a pair may follow: time, row and column.
using Position = std::array<std::int32_t, 3>;

/// Rows to append to one sequence. A batch is a list of spans, each of a different sequence.
struct Span {
  Sequence* sequence = nullptr;
  std::span<const TokenId> ids;
  /// Empty, or for each row an embedding that replaces its token's, or null to keep that.
  std::span<const float* const> embeddings;
  /// How many of the last rows need logits.
  Index logit_rows = 0;
  /// For each row. If empty, a row is placed by its number in the sequence, on every axis.
  std::span<const Position> positions;
  /// The rows join the sequence only by Decoder::commit, which may keep just the first of them.
  bool tentative = false;
  /// The rows between the sequence's end and these: those of tentative passes that this one goes on
  /// from, or of earlier parts when the decoder gives a mixer a long span in parts.
  Index earlier_rows = 0;

  /// The number of the first row in its sequence.
  Index start() const { return sequence->length() + earlier_rows; }
};

/// Numbers a batch's rows.
inline auto rows_of(std::span<const Span> spans) {
  return kernels::Pieces(spans, [](const Span& span) { return std::ssize(span.ids); });
}

}  // namespace vlm::models
