#pragma once

// Block-sparse attention: the choice of blocks, and the pages that hold them.

#include "kernels/attention/attention.h"

namespace vlm::kernels {

inline constexpr Index kLargestBlock = 1024;

/// A query sees `chosen` blocks of `size` positions: the `local` ones that end with its own, and
/// the best of the rest.
struct BlockRule {
  Index size;
  Index chosen;
  Index local;  ///< At most `chosen`.

  /// In a sequence no longer than this, every query sees all that comes before it.
  Index most_positions() const { return chosen * size; }
};

/// The queries of some consecutive positions of one sequence.
struct BlockIndexerSpan {
  const KeyValuePages& keys;  ///< In a key layout, with a row for each position.
  Index first_position;
  ConstRows queries;  ///< One for each key-value head, side by side, with no gaps between rows.
  Selection chosen;   ///< The result, as in a BlockSelection.
};

/// A block scores the largest product of the query with one of its keys, up to the query's own.
/// Nothing is kept of that, so rows may be dropped and written again.
void select_blocks(Compute& compute, const BlockRule& rule, const BlockIndexerSpan& span);

/// The pages that hold a query's blocks. Attention takes them as if they were the whole sequence.
struct PageList {
  std::byte** pages;
  std::uint64_t* hidden;  ///< For each, a bit for each key that is in none of the blocks.
  Index count = 0;
  Index keys = 0;  ///< Up to the last that the query sees.

  /// The most that any row of a selection needs.
  static Index room_for(const BlockSelection& blocks);

  /// Lists those of one row, for a query with `length` positions behind it, its own included.
  void fill(const KeyValuePages& held, const BlockSelection& blocks, Index row, Index length);
};

}  // namespace vlm::kernels
