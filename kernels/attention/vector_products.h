#pragma once

// Attention's two products, on register tiles.

#include "kernels/attention/codecs.h"

namespace vlm::kernels::VLM_ISA {

/// Some of a block's queries, and how many of its keys the last of them sees.
struct Slab {
  const AttentionBlock& block;
  Index first;
  Index count;
  Index keys;

  const std::byte* page(Index key) const {
    return block.pages[min(key / kPagePositions, block.page_count - 1)] + block.head_offset;
  }
  float* scores(Index query) const { return block.scores + query * block.key_count; }
  Gathered* gathered(Index query) const {
    return block.gathered + (first + query) * Gathered::stride(block.layout.value_size);
  }
};

/// When few queries meet a long cache, memory is the limit. So the scores fetch the values that are
/// needed next, or else the next page, and the sums fetch the next block's keys, a step's worth in
/// each step.
template <class Codec, int Vectors>
VLM_INLINE void fetch_step(const std::byte*& ahead) {
  if constexpr (sizeof(typename Codec::Element) < 4) {
    prefetch(ahead);
    ahead += sizeof(typename Codec::Element) * Vectors * kLanes;
  }
}

template <class Codec, int Rows, int Vectors>
VLM_INLINE void score_tile(const Slab& slab, Index query, Index key) {
  using Element = typename Codec::Element;
  const PageLayout& layout = slab.block.layout;
  const Index words = layout.key_words;
  const Index slot = key % kPagePositions;
  const std::byte* page = slab.page(key);

  Tile<typename Codec::Products, Rows, Vectors> tile;
  if constexpr (std::is_same_v<typename Codec::Products, Int8Products>) {
    const RowScale* scales = slab.block.query_scales + slab.first + query;
    tile.for_each([&](auto r, auto, I32& sum) VLM_LAMBDA { sum += scales[r].first_sum; });
  }
  const std::uint32_t* queries = slab.block.queries + (slab.first + query) * words;
  const Element* keys = reinterpret_cast<const Element*>(page) + slot;
  const std::byte* ahead =
      (layout.value_size > 0 ? page + layout.values : slab.page(key + kPagePositions)) +
      slot * words * Index{sizeof(Element)};
  const std::uint32_t* end = queries + words;
  do {
    fetch_step<Codec, Vectors>(ahead);
    tile.add_step(queries, words,
                  [&](Index v) VLM_LAMBDA { return Codec::read(keys + v * kLanes); });
    keys += kPagePositions;
  } while (++queries != end);

  std::array<F32, Vectors> scales;
  unroll<Vectors>([&](auto v) VLM_LAMBDA {
    scales[v] =
        Codec::kScaled ? read_scales(page + layout.key_scales, slot + v * kLanes) : splat(1);
  });
  float* scores = slab.scores(query) + key;
  const Index stride = slab.block.key_count;
  tile.for_each([&](auto r, auto v, auto sum) VLM_LAMBDA {
    store(scores + r * stride + v * kLanes, convert<F32>(sum) * scales[v]);
  });
}

template <class Codec, int Rows>
[[gnu::noinline]] void score_rows(const Slab& slab, Index query) {
  constexpr Index kTileKeys = Index{Codec::kTileVectors} * kLanes;
  Index key = 0;
  for (; key + kTileKeys / 2 < slab.keys; key += kTileKeys) {
    score_tile<Codec, Rows, Codec::kTileVectors>(slab, query, key);
  }
  for (; key < slab.keys; key += kLanes) score_tile<Codec, Rows, 1>(slab, query, key);
}

template <class Codec, int Rows, int Vectors>
[[gnu::noinline]] void sum_values(const Slab& slab, Index query, Index col) {
  using Element = typename Codec::Element;
  constexpr int kDepth = Codec::Products::kDepth;
  const PageLayout& layout = slab.block.layout;
  const Index stride = slab.block.key_count;
  const Index value_stride = layout.value_stride;

  Tile<typename Codec::Products, Rows, Vectors> tile;
  const auto* weights = reinterpret_cast<const std::uint32_t*>(slab.scores(query));
  for (Index key = 0; key < slab.keys; key += kPagePositions) {
    const Element* values = reinterpret_cast<const Element*>(slab.page(key) + layout.values) + col;
    const std::byte* ahead =
        slab.page(key + stride) + col * kPagePositions * Index{sizeof(Element)};
    const std::uint32_t* end = weights + ceil_div(min(kPagePositions, slab.keys - key), kDepth);
    do {
      fetch_step<Codec, Vectors>(ahead);
      tile.add_step(weights, stride,
                    [&](Index v) VLM_LAMBDA { return Codec::read(values + v * kLanes); });
      values += value_stride;
    } while (++weights != end);
  }
  tile.for_each([&](auto r, auto v, F32 sum) VLM_LAMBDA {
    store(values_of(slab.gathered(query + r)) + col + v * kLanes, sum);
  });
}

/// Calls body(query, Constant<rows>) for tiles of at most `Most` rows that cover the slab.
template <int Most, class Body>
VLM_INLINE void for_each_tile(const Slab& slab, const Body& body) {
  for (Index query = 0; query < slab.count; query += Most) {
    with_constant<Most>(slab.count - query, [&](auto rows) VLM_LAMBDA { body(query, rows); });
  }
}

/// Calls body(first, Constant<width>) for bands of nearly equal width that cover `count`: five
/// vectors go better as three and two than as four and one.
template <int Most, class Body>
VLM_INLINE void for_each_band(Index count, const Body& body) {
  for (Index first = 0; first < count;) {
    const Index width = ceil_div(count - first, ceil_div(count - first, Most));
    with_constant<Most>(width, [&](auto constant) VLM_LAMBDA { body(first, constant); });
    first += width;
  }
}

template <class Codec>
struct SlabProducts {
  static constexpr Index kQueries = Codec::kTileRows;
  /// The products read whole runs of this many words, from queries and from weights.
  static constexpr Index kWordStep = 1;

  /// Writes the slab's scores, short of the queries' scales.
  static void score(const Slab& slab) {
    for_each_tile<kQueries>(slab,
                            [&](Index query, auto rows) { score_rows<Codec, rows>(slab, query); });
  }

  /// Writes the sums of values, by the weights that have replaced the scores.
  static void sum(const Slab& slab) {
    const Index vectors = ceil_div(slab.block.layout.value_size, kLanes);
    for_each_band<Codec::kTileVectors>(vectors, [&](Index first, auto width) {
      for_each_tile<kQueries>(slab, [&](Index query, auto rows) {
        sum_values<Codec, rows, decltype(width)::value>(slab, query, first * kLanes);
      });
    });
  }
};

}  // namespace vlm::kernels::VLM_ISA
