#pragma once

// Attention's two products on AMX, for bf16 and int8 words. Pages are already laid out as tiles.

#include "kernels/attention/vector_products.h"
#include "kernels/simd/amx.h"

namespace vlm::kernels::VLM_ISA {

template <tiles::Multiplies Products>
struct SlabProducts<WordCodec<Products>> {
  static constexpr Index kQueries = tiles::kSide;
  static constexpr Index kWordStep = tiles::kSide;

  static void score(const Slab& slab) {
    const tiles::Session session;
    const PageLayout& layout = slab.block.layout;
    const std::uint32_t* queries = slab.block.queries + slab.first * layout.key_words;
    const RowScale* scales = slab.block.query_scales + slab.first;
    for (Index key = 0; key < slab.keys; key += kPagePositions) {
      const std::byte* page = slab.page(key);
      tiles::Block<Products, 1, kPagePositions / tiles::kSide> block;
      for (Index word = 0; word < layout.key_words; word += tiles::kSide) {
        block.add_step(queries + word, layout.key_words,
                       reinterpret_cast<const std::uint32_t*>(page) + word * kPagePositions,
                       kPagePositions);
      }
      block.for_each(slab.count, [&](Index query, Index v, auto sum) VLM_LAMBDA {
        float* scores = slab.scores(query) + key + v * kLanes;
        if constexpr (WordCodec<Products>::kScaled) {
          store(scores, convert<F32>(sum + scales[query].first_sum) *
                            read_scales(page + layout.key_scales, v * kLanes));
        } else {
          store(scores, sum);
        }
      });
    }
  }

  static void sum(const Slab& slab) {
    const tiles::Session session;
    for_each_band<4>(ceil_div(slab.block.layout.value_size, tiles::kSide), [&](Index first,
                                                                               auto width) {
      const PageLayout& layout = slab.block.layout;
      const Index col = first * tiles::kSide;
      const auto* weights = reinterpret_cast<const std::uint32_t*>(slab.scores(0));
      tiles::Block<Products, 1, width> block;
      for (Index key = 0; key < slab.keys; key += tiles::kSide * Products::kDepth) {
        const auto* values = reinterpret_cast<const std::uint32_t*>(slab.page(key) + layout.values);
        block.add_step(weights + key / Products::kDepth, slab.block.key_count,
                       values + key % kPagePositions / Products::kDepth * layout.value_stride + col,
                       layout.value_stride);
      }
      block.for_each(slab.count, [&](Index query, Index v, F32 sum) VLM_LAMBDA {
        store(values_of(slab.gathered(query)) + col + v * kLanes, sum);
      });
    });
  }
};

}  // namespace vlm::kernels::VLM_ISA
