#pragma once

#include <cstdint>
#include <span>

#include "base/matrix.h"
#include "kernels/attention/pages.h"
#include "kernels/compute.h"

namespace vlm::kernels {

/// A row for each query token: how many positions it sees, and then those in ascending order.
using Selection = MatrixView<std::int32_t>;

/// A row for each query token and, within that, for each key-value head: how many blocks of `size`
/// positions it sees, and then their numbers in ascending order. It sees none past its own
/// position.
struct BlockSelection {
  Selection chosen;
  Index size = 0;
};

/// One sequence's share of a call. Rows hold their heads side by side. Query heads may outnumber
/// the others, and then share them in consecutive groups.
struct AttentionSpan {
  KeyValuePages* pages;
  Index first_position;  ///< Where the new keys and values go. Those before it stay.
  ConstRows keys, values;
  ConstRows queries;  ///< Under a causal mask or a window, these are the sequence's last positions.
  Rows output;        ///< May be the queries.
  Selection selection;    ///< Only for latents. If it is empty, the mask alone decides.
  BlockSelection blocks;  ///< Likewise, for attend() under a causal mask. Other pages are not read.
  /// If set, a query sees nothing before the last so many positions up to its own, under any mask.
  /// It cannot go with a selection.
  Index window = 0;
};

/// Of the sequence, once the keys are stored.
inline Index length(const AttentionSpan& span) { return span.first_position + span.keys.rows; }

enum class Mask { None, Causal };

/// Stores each span's keys and values, then writes softmax(q k / sqrt(head size)) v for its
/// queries. A query's result depends only on what it sees. The spans must have the same layout and
/// numbers of heads. Int8Quads keys are centred, so they must all come in one call, of one span.
void attend(Compute& compute, std::span<const AttentionSpan> spans, Mask mask);

/// The same under a causal mask, for one head of latents, with softmax(scale * q k). The spans have
/// no values: a result is a sum of the keys' first values, and fills the start of its head. Only
/// the selected positions are read. Where the precision allows, many rows use bf16 products.
void attend_to_latents(Compute& compute, std::span<const AttentionSpan> spans, float scale,
                       RowMode mode);

/// Only stores.
void store(Compute& compute, std::span<const AttentionSpan> spans);

}  // namespace vlm::kernels
