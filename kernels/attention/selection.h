#pragma once

#include "kernels/attention/attention.h"

namespace vlm::kernels {

/// Starts `best`, which has room for as many as `scores`, with the indices of the `wanted` highest
/// in ascending order. Of equal ones the earlier wins.
void find_best(std::span<const float> scores, Index wanted, std::uint32_t* best);

/// A query sees the positions of its `keys` best keys, each of which stands for `pool` of them, and
/// those after the last whole pool.
struct SelectionRule {
  Index keys;
  Index pool;

  /// In a sequence no longer than this, every query sees all that comes before it.
  Index most_positions() const { return (keys + 1) * pool - 1; }
};

/// The queries of some consecutive positions of one sequence.
struct IndexerSpan {
  const KeyValuePages& keys;  ///< In a key layout, with a row for each whole pool.
  Index first_position;
  ConstRows queries;  ///< Heads side by side.
  ConstRows head_weights;
  Selection selection;  ///< The result.
};

/// A key scores the sum over heads of weight * relu(query . key).
void select_positions(Compute& compute, const SelectionRule& rule, const IndexerSpan& span);

}  // namespace vlm::kernels
