// Attention over one block of keys, a slab of queries at a time: scores, then weights, then the
// weighted sum of values. The block stays in the second-level cache and the slab in the first.

#include <limits>

#include "kernels/attention/codecs.h"
#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {
namespace {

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
    return block.gathered + (first + query) * Gathered::stride(block.layout.head_size);
  }
};

/// When few queries meet a long cache, memory is the limit. So the scores fetch the values that are
/// needed next, and the sums fetch the next block's keys, a step's worth in each step.
template <class Codec, int Vectors>
VLM_INLINE void fetch_step(const std::byte*& ahead) {
  if constexpr (sizeof(typename Codec::Element) < 4) {
    prefetch_later(ahead);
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
  const std::byte* ahead = page + layout.values + slot * words * Index{sizeof(Element)};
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
[[gnu::noinline]] void score(const Slab& slab, Index query) {
  constexpr Index kTileKeys = Index{Codec::kTileVectors} * kLanes;
  Index key = 0;
  for (; key + kTileKeys / 2 < slab.keys; key += kTileKeys) {
    score_tile<Codec, Rows, Codec::kTileVectors>(slab, query, key);
  }
  for (; key < slab.keys; key += kLanes) score_tile<Codec, Rows, 1>(slab, query, key);
}

float top_score(const float* scores, Index count) {
  const F32 lowest = splat(std::numeric_limits<float>::lowest());
  std::array<F32, 4> tops{lowest, lowest, lowest, lowest};
  Index key = 0;
  for (; key + 4 * kLanes <= count; key += 4 * kLanes) {
    unroll<4>([&](auto i) VLM_LAMBDA { tops[i] = max(tops[i], load(scores + key + i * kLanes)); });
  }
  for (; key < count; key += kLanes) {
    const F32 x = lane_numbers() < static_cast<int>(count - key) ? load(scores + key) : lowest;
    tops[0] = max(tops[0], x);
  }
  return max_of_lanes(max(max(tops[0], tops[1]), max(tops[2], tops[3])));
}

/// Turns one query's scores, in place, into the words that multiply values. Keys that it may not
/// see get a weight of exactly zero, so its result does not depend on its slab.
template <class Codec>
void weigh(const Slab& slab, Index query) {
  using Products = typename Codec::Products;
  constexpr Index kStep = Index{Products::kDepth} * kLanes;
  const AttentionBlock& block = slab.block;
  const Index seen =
      max<Index>(0, min(block.visible[slab.first + query] - block.first_key, slab.keys));
  float* scores = slab.scores(query);
  const float scale = block.query_scales[slab.first + query].scale;
  const float top = top_score(scores, seen) * scale;

  F32 total{};
  const auto weigh_step = [&](Index key, auto masked) VLM_LAMBDA {
    std::array<F32, Products::kDepth> weights;
    unroll<Products::kDepth>([&](auto v) VLM_LAMBDA {
      const F32 x = fma(load(scores + key + v * kLanes), splat(scale), splat(-top));
      weights[v] = Products::kDepth == 2 ? exp2<kExp2Rough>(x) : exp2(x);
      if (masked) {
        weights[v] =
            lane_numbers() + v * kLanes < static_cast<int>(seen - key) ? weights[v] : F32{};
      }
    });
    total += Products::kDepth == 2 ? weights.front() + weights.back() : weights.front();
    if constexpr (Codec::kScaled) {
      weights[0] *= read_scales(slab.page(key) + block.layout.value_scales, key % kPagePositions);
    }
    store(scores + key / Products::kDepth,
          Products::pack_row([&](int v) VLM_LAMBDA { return weights[v]; }));
  };
  Index key = 0;
  for (; key + kStep <= seen; key += kStep) weigh_step(key, std::false_type{});
  for (; key < slab.keys; key += kStep) weigh_step(key, std::true_type{});
  *slab.gathered(query) = {top, sum_of_lanes(total)};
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

template <class Codec>
void weigh_and_sum(const Slab& slab) {
  for (Index query = 0; query < slab.count; ++query) weigh<Codec>(slab, query);
  // Tiles of nearly equal width: five vectors go better as three and two than as four and one.
  const Index vectors = ceil_div(slab.block.layout.head_size, kLanes);
  for (Index done = 0; done < vectors;) {
    const Index width = ceil_div(vectors - done, ceil_div(vectors - done, Codec::kTileVectors));
    for_each_tile<Codec::kTileRows>(slab, [&](Index query, auto rows) {
      with_constant<Codec::kTileVectors>(width, [&](auto tile_vectors) {
        sum_values<Codec, decltype(rows)::value, tile_vectors>(slab, query, done * kLanes);
      });
    });
    done += width;
  }
}

void gather(const AttentionBlock& block) {
  with_key_codec(block.layout.key_encoding, [&]<class Keys>(Keys) {
    static_assert(Keys::kTileRows <= kSlabQueries);
    for (Index first = 0; first < block.query_count; first += Keys::kTileRows) {
      const Index count = min<Index>(Keys::kTileRows, block.query_count - first);
      const Index keys = min(block.visible[first + count - 1] - block.first_key, block.key_count);
      const Slab slab{block, first, count, keys};
      for_each_tile<Keys::kTileRows>(
          slab, [&](Index query, auto rows) { score<Keys, rows>(slab, query); });
      with_value_codec(block.layout.value_encoding,
                       [&]<class Values>(Values) { weigh_and_sum<Values>(slab); });
    }
  });
}

void merge(const PageLayout& layout, Gathered* total, const Gathered* later, Index queries) {
  const Index stride = Gathered::stride(layout.head_size);
  for (; queries > 0; --queries, total += stride, later += stride) {
    if (later->weight == 0) continue;
    const float top = max(total->top_score, later->top_score);
    const F32 kept = exp2(splat(total->top_score - top));
    const F32 added = exp2(splat(later->top_score - top));
    *total = {top, total->weight * kept[0] + later->weight * added[0]};
    for (Index col = 0; col < layout.head_size; col += kLanes) {
      float* values = values_of(total) + col;
      store(values, fma(load(values), kept, load(values_of(later) + col) * added));
    }
  }
}

}  // namespace

extern const AttentionKernels kAttentionKernels{
    HalfProducts::kDepth == 2, store_rows, pack_query, gather, merge, finish_query};

}  // namespace vlm::kernels::VLM_ISA
