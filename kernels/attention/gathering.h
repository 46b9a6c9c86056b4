#pragma once

// The part of attention that follows the storing of keys and values.

#include <algorithm>

#include "kernels/attention/blocks.h"

namespace vlm::kernels {

/// How queries meet keys.
struct Method {
  /// As multiplied: the pages' own, or that in which latents are staged.
  const PageLayout& layout;
  Mask mask;
  float scale;
  Index block_keys;
};

/// The most keys that one of a span's queries goes through.
inline Index most_keys(const AttentionSpan& span) {
  if (span.blocks.chosen.rows > 0) return PageList::room_for(span.blocks) * kPagePositions;
  return span.selection.rows > 0 ? span.selection.cols - 1 : length(span);
}

/// The positions up to a query token's own.
inline Index length_at(const AttentionSpan& span, Index token) {
  return length(span) - (span.queries.rows - 1 - token);
}

/// Where the keys of a query token end, before any choice of blocks.
inline Index visible_keys(const AttentionSpan& span, Mask mask, Index token) {
  if (span.selection.rows > 0) return span.selection.row(token)[0];
  return mask == Mask::Causal ? length_at(span, token) : length(span);
}

/// Where they start.
inline Index passed_keys(const AttentionSpan& span, Index token) {
  return span.window > 0 ? std::max<Index>(0, length_at(span, token) - span.window) : 0;
}

/// Writes the result of each query.
void gather(Compute& compute, std::span<const AttentionSpan> spans, const Method& method);

}  // namespace vlm::kernels
