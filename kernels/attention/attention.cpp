#include "kernels/attention/attention.h"

#include <algorithm>
#include <cmath>

#include "kernels/attention/gathering.h"

namespace vlm::kernels {
namespace {

Arithmetic arithmetic_of(Encoding encoding) {
  if (encoding == Encoding::Int8Quads) return Arithmetic::Int8;
  return encoding == Encoding::Bf16 ? Arithmetic::Bf16 : Arithmetic::F32;
}

void count_work(Tally& tally, const AttentionSpan& span, const Method& method) {
  const PageLayout& layout = method.layout;
  const Index rows = span.queries.rows;
  Index pairs = 0;
  for (Index row = 0; row < rows; ++row) {
    Index keys = visible_keys(span, method.mask, row) - passed_keys(span, row);
    if (span.blocks.chosen.rows > 0) keys = std::min(keys, most_keys(span));
    pairs += keys;
  }
  pairs *= span.queries.cols / layout.head_size;
  const Index old_bytes =
      std::min(span.first_position - passed_keys(span, 0), rows * most_keys(span)) *
      span.pages->heads() * span.pages->layout().bytes / kPagePositions;
  tally.add(arithmetic_of(layout.key_encoding), pairs * layout.head_size, old_bytes);
  tally.add(arithmetic_of(layout.value_encoding), pairs * layout.value_size, 0);
}

void attend_by(Compute& compute, std::span<const AttentionSpan> spans, const Method& method) {
  for (const AttentionSpan& span : spans) count_work(compute.tally(), span, method);
  store(compute, spans);
  gather(compute, spans, method);
}

}  // namespace

void attend(Compute& compute, std::span<const AttentionSpan> spans, Mask mask) {
  const PageLayout& layout = spans.front().pages->layout();
  // Short blocks let a decoder's few queries spread over threads. A whole view is one block.
  const Index block_keys = kPagePositions * (mask == Mask::Causal ? 4 : 21);
  attend_by(compute, spans,
            {layout, mask, 1 / std::sqrt(static_cast<float>(layout.head_size)), block_keys});
}

void attend_to_latents(Compute& compute, std::span<const AttentionSpan> spans, float scale,
                       RowMode mode) {
  const bool bf16 = mode == RowMode::Many && compute.precision() == Precision::Fast &&
                    compute.table().attention.has_bf16;
  const PageLayout staged =
      make_staged_layout(spans.front().pages->layout(), bf16 ? Encoding::Bf16 : Encoding::F32);
  attend_by(compute, spans, {staged, Mask::Causal, scale, kStagedKeys});
}

}  // namespace vlm::kernels
