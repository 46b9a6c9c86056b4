// Attention over one block of keys, a slab of queries at a time: scores, then weights, then the
// weighted sum of values. The block stays in the second-level cache and the slab in the first.

#include <limits>

#include "kernels/attention/rows.h"
#include "kernels/attention/vector_products.h"
#include "kernels/simd/math.h"

#if defined(VLM_TILES)
#include "kernels/attention/amx_products.h"
#endif

namespace vlm::kernels::VLM_ISA {
namespace {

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

/// Of the first `seen` keys, gives those that the query may not see a score that any other
/// outweighs entirely. It is a power of two, so that it cancels exactly if no other is left.
void hide_keys(const Slab& slab, Index query, Index seen) {
  constexpr float kHidden = -0x1p100F;
  const AttentionBlock& block = slab.block;
  float* scores = slab.scores(query);
  if (block.passed != nullptr) {
    const Index passed = min(block.passed[slab.first + query] - block.first_key, seen);
    for (Index key = 0; key < passed; ++key) scores[key] = kHidden;
  }
  if (block.hidden == nullptr) return;
  for (Index key = 0; key < seen; key += kPagePositions) {
    for (std::uint64_t bits = block.hidden[key / kPagePositions]; bits != 0; bits &= bits - 1) {
      scores[key + __builtin_ctzll(bits)] = kHidden;
    }
  }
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
  hide_keys(slab, query, seen);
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
  for (; key < round_up(slab.keys, SlabProducts<Codec>::kWordStep * Products::kDepth); key += kStep)
    weigh_step(key, std::true_type{});
  *slab.gathered(query) = {top, sum_of_lanes(total)};
}

template <class Codec>
void weigh_and_sum(const Slab& slab) {
  for (Index query = 0; query < slab.count; ++query) weigh<Codec>(slab, query);
  SlabProducts<Codec>::sum(slab);
}

/// Calls use(slab) for each slab of the block's queries, once it has its scores.
template <class Use>
VLM_INLINE void score_slabs(const AttentionBlock& block, const Use& use) {
  with_key_codec(block.layout.key_encoding, [&]<class Keys>(Keys) {
    constexpr Index kQueries = SlabProducts<Keys>::kQueries;
    static_assert(kQueries <= kSlabQueries);
    for (Index first = 0; first < block.query_count; first += kQueries) {
      const Index count = min(kQueries, block.query_count - first);
      const Index keys = min(block.visible[first + count - 1] - block.first_key, block.key_count);
      const Slab slab{block, first, count, keys};
      SlabProducts<Keys>::score(slab);
      use(slab);
    }
  });
}

void gather(const AttentionBlock& block) {
  score_slabs(block, [&](const Slab& slab) {
    with_value_codec(block.layout.value_encoding,
                     [&]<class Values>(Values) { weigh_and_sum<Values>(slab); });
  });
}

void merge(const PageLayout& layout, Gathered* total, const Gathered* later, Index queries) {
  const Index stride = Gathered::stride(layout.value_size);
  for (; queries > 0; --queries, total += stride, later += stride) {
    if (later->weight == 0) continue;
    const float top = max(total->top_score, later->top_score);
    const F32 kept = exp2(splat(total->top_score - top));
    const F32 added = exp2(splat(later->top_score - top));
    *total = {top, total->weight * kept[0] + later->weight * added[0]};
    for (Index col = 0; col < layout.value_size; col += kLanes) {
      float* values = values_of(total) + col;
      store(values, fma(load(values), kept, load(values_of(later) + col) * added));
    }
  }
}

template <class Keys>
void score_keys_as(const AttentionBlock& block, Index keys, const float* weights, float* totals) {
  constexpr Index kQueries = SlabProducts<Keys>::kQueries;
  for (Index first = 0; first < block.query_count; first += kQueries) {
    const Slab slab{block, first, min(kQueries, block.query_count - first), keys};
    SlabProducts<Keys>::score(slab);
    for (Index key = 0; key < keys; key += kLanes) {
      F32 total = first == 0 ? F32{} : load(totals + key);
      for (Index query = 0; query < slab.count; ++query) {
        total =
            fma(max(F32{}, load(slab.scores(query) + key)), splat(weights[first + query]), total);
      }
      store(totals + key, total);
    }
  }
}

void score_keys(const AttentionBlock& block, Index visible, const float* weights, float* totals) {
  const Index keys = min(visible - block.first_key, block.key_count);
  with_key_codec(block.layout.key_encoding,
                 [&]<class Keys>(Keys) { score_keys_as<Keys>(block, keys, weights, totals); });
}

void score_runs(const AttentionBlock& block, Index run_keys, Rows tops) {
  score_slabs(block, [&](const Slab& slab) {
    for (Index query = 0; query < slab.count; ++query) {
      const Index seen = min(block.visible[slab.first + query] - block.first_key, slab.keys);
      float* top = tops.data + (slab.first + query) * tops.stride;
      for (Index key = 0; key < seen; key += run_keys) {
        *top++ = top_score(slab.scores(query) + key, min(run_keys, seen - key));
      }
    }
  });
}

}  // namespace

extern const AttentionKernels kAttentionKernels{HalfProducts::kDepth == 2,
                                                SlabProducts<WordCodec<Int8Products>>::kWordStep,
                                                store_rows,
                                                stage_latents,
                                                pack_query,
                                                gather,
                                                merge,
                                                finish_query,
                                                score_keys,
                                                score_runs};

}  // namespace vlm::kernels::VLM_ISA
