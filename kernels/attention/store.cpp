#include <algorithm>

#include "kernels/attention/attention.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/pieces.h"

namespace vlm::kernels {
namespace {

/// Softmax ignores a vector that is taken from every key, and without their common part keys lose
/// less to int8. Any vector near the mean will do, so a sample of the keys gives it.
const float* key_centre(Compute& compute, ConstRows keys) {
  constexpr Index kSamples = 61;
  auto* centre =
      reinterpret_cast<float*>(compute.scratch(keys.cols * Index{sizeof(float)}, 0).shared);
  std::fill_n(centre, keys.cols, 0.0F);
  for (Index sample = 0; sample < kSamples; ++sample) {
    compute.table().elementwise.add_scaled(
        centre, 1.0F / kSamples, keys.row(sample * keys.rows / kSamples), keys.cols, centre);
  }
  return centre;
}

}  // namespace

void store(Compute& compute, std::span<const AttentionSpan> spans) {
  const PageLayout& layout = spans.front().pages->layout();
  const Index heads = spans.front().pages->heads();
  Index rows = 0;
  for (const AttentionSpan& span : spans) {
    span.pages->claim(span.first_position, length(span));
    rows += span.keys.rows;
  }
  const float* centre = layout.key_encoding == Encoding::Int8Quads
                            ? key_centre(compute, spans.front().keys)
                            : nullptr;

  const Pieces pieces(spans, [&](const AttentionSpan& span) {
    return (ceil_div(length(span), kPagePositions) - span.first_position / kPagePositions) * heads;
  });
  const Index piece_values = ceil_div(2 * rows * heads * layout.head_size, pieces.size());
  compute.for_each_row("store keys", pieces.size(), piece_values, [&](Index piece, int /*worker*/) {
    const AttentionSpan& span = pieces[piece].job;
    const Index head = pieces[piece].index % heads;
    const Index page = pieces[piece].index / heads + span.first_position / kPagePositions;
    const Index first = std::max(page * kPagePositions, span.first_position);
    const Index end = std::min((page + 1) * kPagePositions, length(span));
    const auto part = [&](ConstRows all) {
      if (all.rows == 0) return all;
      return all.slice_rows(first - span.first_position, end - first)
          .slice_cols(head * layout.head_size, layout.head_size);
    };
    compute.table().attention.store(layout, span.pages->pages()[page] + head * layout.bytes,
                                    first % kPagePositions, part(span.keys), part(span.values),
                                    centre != nullptr ? centre + head * layout.head_size : nullptr);
  });
}

}  // namespace vlm::kernels
