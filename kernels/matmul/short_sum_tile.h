#pragma once

// Six rows times a panel on AVX2, one vector of columns at a time: a run of its words and their
// magnitudes take half of the registers.

#include "kernels/matmul/vector_tile.h"
#include "kernels/simd/short_sums.h"

namespace vlm::kernels::VLM_ISA {

template <>
class PanelTile<Int8Products> {
 public:
  static constexpr Index kRows = 6;
  static constexpr Index kFetchedPerWord = kCacheLine / 4;

  void multiply(const PanelProduct& p, Index first, Index count, const std::byte* ahead,
                float* sums) const {
    for (Index v = 0; v < kPanelVectors; ++v) {
      with_constant<kRows>(count,
                           [&](auto rows) { multiply_rows<rows>(p, first, v, ahead, sums); });
    }
  }

 private:
  template <int Rows>
  [[gnu::noinline]] static void multiply_rows(const PanelProduct& p, Index first, Index v,
                                              const std::byte* ahead, float* sums) {
    std::array<I32, Rows> totals{};
    const Index stride = p.words;
    for_each_four_words<Rows>(p, first, ahead, [&](auto* rows, auto* columns) VLM_LAMBDA {
      std::array<U32, kShortRun> weights;
      unroll<kShortRun>([&](auto word) VLM_LAMBDA {
        weights[word] = load<U32>(columns + word * kPanelCols + v * kLanes);
      });
      unroll<Rows>([&](auto row) VLM_LAMBDA {
        totals[row] += dot_short_run(
            weights, [&](int word) VLM_LAMBDA { return splat_word(rows + row * stride + word); });
        pin(totals[row]);
      });
    });
    const auto write = sum_writer(p, first, sums);
    unroll<Rows>([&](auto row) VLM_LAMBDA { write(row, v, totals[row]); });
  }
};

}  // namespace vlm::kernels::VLM_ISA
