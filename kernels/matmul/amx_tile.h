#pragma once

// 32 rows times a panel, on two by two tiles: that hides the multiplier's latency, at one load for
// each multiplication.

#include "kernels/matmul/vector_tile.h"
#include "kernels/simd/amx.h"

namespace vlm::kernels::VLM_ISA {

template <tiles::Multiplies Products>
class PanelTile<Products> {
 public:
  static constexpr Index kRows = 2 * tiles::kSide;
  static constexpr Index kFetchedPerWord = kCacheLine / 2;

  void multiply(const PanelProduct& p, Index first, Index count, const std::byte* ahead,
                float* sums) const {
    tiles::Block<Products, 2, 2> block;
    const std::uint32_t* rows = p.rows + first * p.words;
    for (Index word = 0; word < p.words; word += tiles::kSide) {
      unroll<tiles::kSide * kFetchedPerWord / kCacheLine>([&](auto line) VLM_LAMBDA {
        prefetch(ahead + word * kFetchedPerWord + line * kCacheLine);
      });
      block.add_step(rows + word, p.words, p.panel + (word + 1) * kPanelCols, kPanelCols);
    }
    block.for_each(count, sum_writer(p, first, sums));
  }

 private:
  tiles::Session session_;
};

}  // namespace vlm::kernels::VLM_ISA
