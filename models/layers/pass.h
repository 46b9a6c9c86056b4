#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "kernels/attention/attention.h"
#include "kernels/compute.h"
#include "kernels/delta_rule/kernels.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/rope.h"
#include "models/layers/sequence.h"

namespace vlm::models {

/// Memory that the layers of a decoder take turns to use.
struct Workspace {
  RowBuffer first, second, third;
  RowBuffer turns;
  std::vector<kernels::AttentionSpan> attention_spans;
  std::vector<kernels::DeltaSpan> delta_spans;
  std::vector<kernels::Product> products;
  std::vector<Index> picks;
  /// What the latest indexer chose, for each row of the whole pass. It lasts from layer to layer.
  kernels::Selection selection;
  Buffer<std::int32_t> chosen;
};

/// A layer's recurrent state in one sequence. The two may be the same memory.
struct RecurrentState {
  const float* before;  ///< Zeros at the start of a sequence.
  float* after;         ///< It may hold anything until the layer writes it.
};

/// One pass of a batch through a decoder. A mixer may get a long one in parts.
struct Pass {
  kernels::Compute& compute;
  Workspace& workspace;
  std::span<const Span> spans;
  kernels::RowMode mode;
  /// Set in the last layer, where only the rows that need logits go on.
  bool logit_rows_only = false;
  /// Where this layer's recurrent state starts among those of all layers.
  Index recurrent_offset = 0;
  /// Where `spans` start among the rows of the whole pass, and how many those are.
  Index first_row = 0;
  Index whole_rows = rows_of(spans).size();
  /// If any span is tentative, a row for each of the whole pass's, in which a recurrent layer
  /// leaves what it needs to replay them. Otherwise empty.
  Rows trace;
  mutable RopeTurns turns{workspace.turns};

  Index rows_going_on(const Span& span) const {
    return logit_rows_only ? span.logit_rows : std::ssize(span.ids);
  }
  kernels::RowMode mode_going_on() const { return logit_rows_only ? kernels::RowMode::Few : mode; }

  /// Of a row for each of the pass's, moves those that go on to the front, and returns them.
  Rows keep_going_on(Rows rows) const;

  RecurrentState recurrent_state(const Span& span) const;
  /// Copies a row for each of the pass's to the trace, if there is one, from its column `col`.
  void leave_trace(ConstRows rows, Index col = 0) const;
};

void copy_rows(kernels::Compute& compute, ConstRows from, Rows to);

}  // namespace vlm::models
