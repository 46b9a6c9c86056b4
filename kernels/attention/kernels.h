#pragma once

// The contract between attention's scheduling and each ISA's kernels.

#include <cstddef>
#include <cstdint>

#include "base/matrix.h"
#include "kernels/matmul/kernels.h"

namespace vlm::kernels {

inline constexpr Index kPagePositions = 64;
inline constexpr Index kLargestHead = 1024;

/// How the keys or the values of a page are stored, and so how they are multiplied.
enum class Encoding {
  F32,
  F16,        ///< Widened to f32.
  Int8,       ///< Codes under an f16 scale for each row, widened to f32.
  Bf16,       ///< bf16 products. Only for an ISA that has them.
  Int8Quads,  ///< As Int8, but with int8 products. Only for keys.
};

/// One head's part of a page. Keys lie across, with a position in each lane, and values lie along,
/// so that both products broadcast their other operand and neither sums across lanes.
///
/// A page of latents has only the rows that lie along. Each is a whole key, whose first values are
/// also the value. In Int8 those have the value's scale, and the rest the key's.
struct PageLayout {
  Encoding key_encoding;
  Encoding value_encoding;
  Index head_size;
  Index value_size;  ///< At most head_size, and zero for keys alone.
  /// The size of the Walsh-Hadamard transforms that rotate each row; 1 for none.
  Index rotation;

  Index key_words;     ///< The length of a packed query, and the rows of the keys.
  Index value_stride;  ///< In elements.
  /// In bytes. The keys come first.
  Index key_scales, values, value_scales, bytes;

  constexpr bool holds_latents() const { return key_words == 0; }
};

/// What one query has gathered from some keys: after this header comes the weighted sum of values.
struct alignas(kCacheLine) Gathered {
  float top_score;  ///< In bits: weights are powers of two.
  float weight;     ///< The sum of 2^(score - top_score). Zero if it saw no key.

  /// How many headers' room each one takes, with its values.
  static constexpr Index stride(Index value_size) {
    return 1 + ceil_div(value_size * Index{sizeof(float)}, kCacheLine);
  }
};

/// The most queries that the kernel scores at a time.
inline constexpr Index kSlabQueries = 16;

/// Some queries, and a block of one head's keys and values.
struct AttentionBlock {
  const PageLayout& layout;
  std::byte* const* pages;  ///< From the block's first page on.
  Index page_count;         ///< Those after the block count too: they are prefetched.
  Index head_offset;
  Index first_key;
  Index key_count;  ///< Whole pages.

  const std::uint32_t* queries;  ///< layout.key_words each. A slab past the last may be read.
  const RowScale* query_scales;
  const Index* visible;  ///< For each query, how many of the sequence's keys it sees. Ascending.
  /// Null, or for each query how many of the sequence's first keys it does not see.
  const Index* passed;
  /// Null, or for each of `pages` a bit for each key that no query sees.
  const std::uint64_t* hidden;
  Index query_count;

  float* scores;  ///< Scratch for kSlabQueries times key_count.
  Gathered* gathered;
};

/// The latents that are laid out as keys and values at a time. In bf16 they, and a token's queries
/// and sums, fit a second-level cache of 1 MB.
inline constexpr Index kStagedKeys = 2 * kPagePositions;

/// Up to kStagedKeys latents, and where they go.
struct LatentBlock {
  const PageLayout& stored;
  std::byte* const* pages;     ///< All of the sequence's.
  const std::int32_t* chosen;  ///< The positions to number from. Null for all.
  Index first, count;
  const PageLayout& staged;  ///< F32 or Bf16.
  std::byte* const* staged_pages;
};

struct AttentionKernels {
  bool has_bf16;
  Index key_word_step;  ///< Bf16 and Int8Quads keys are padded to a multiple of this many words.
  /// Stores keys and values from position `slot` of a page on. `centre`, if set, is first taken
  /// from each key.
  void (*store)(const PageLayout& layout, std::byte* page, Index slot, ConstRows keys,
                ConstRows values, const float* centre);
  void (*stage)(const LatentBlock& block);
  /// Writes whole vectors, and so up to a cache line past the query.
  void (*pack_query)(const PageLayout& layout, const float* query, float scale,
                     std::uint32_t* words, RowScale* row_scale);
  void (*gather)(const AttentionBlock& block);
  /// Adds what the same queries gathered from a later block.
  void (*merge)(const PageLayout& layout, Gathered* total, const Gathered* later, Index queries);
  void (*finish)(const PageLayout& layout, const Gathered* total, float* output);
  /// For the block's keys among the sequence's first `visible`, writes the sum over queries of
  /// weight * relu(score), in whole vectors. The queries are plain floats.
  void (*score_keys)(const AttentionBlock& block, Index visible, const float* weights,
                     float* totals);
  /// Cuts the keys that each query sees into runs of `run_keys`, and writes the top score of each
  /// run to the query's row. The queries are plain floats.
  void (*score_runs)(const AttentionBlock& block, Index run_keys, Rows tops);
};

}  // namespace vlm::kernels
