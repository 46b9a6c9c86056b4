#pragma once

#include <span>

#include "base/matrix.h"
#include "kernels/attention/pages.h"
#include "kernels/compute.h"

namespace vlm::kernels {

/// One sequence's share of a call. Rows hold their heads side by side. Query heads may outnumber
/// the others, and then share them in consecutive groups.
struct AttentionSpan {
  KeyValuePages* pages;
  Index first_position;  ///< Where the new keys and values go. Those before it stay.
  ConstRows keys, values;
  ConstRows queries;  ///< Under a causal mask, these are the sequence's last positions.
  Rows output;        ///< May be the queries.
};

enum class Mask { None, Causal };

/// Stores each span's keys and values, then writes softmax(q k / sqrt(head size)) v for its
/// queries. A query's result depends only on what it sees. The spans must have the same layout and
/// numbers of heads. Int8Quads keys are centred, so they must all come in one call, of one span.
void attend(Compute& compute, std::span<const AttentionSpan> spans, Mask mask);

}  // namespace vlm::kernels
