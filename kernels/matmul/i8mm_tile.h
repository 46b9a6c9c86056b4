#pragma once

// Six rows times a panel, on Arm's int8 matrix instruction. A register of sums is a block of two
// rows by two columns, and the panel was packed to suit.

#include "kernels/matmul/vector_tile.h"

namespace vlm::kernels::VLM_ISA {

template <>
class PanelTile<Int8Products> {
 public:
  static constexpr Index kRows = 6;
  static constexpr Index kFetchedPerWord = kCacheLine / 4;

  [[gnu::noinline]] void multiply(const PanelProduct& p, Index first, Index count,
                                  const std::byte* ahead, float* sums) const {
    std::array<std::array<I32, 2 * kPanelVectors>, kRows / 2> blocks{};
    const Index stride = p.words;
    for_each_four_words<kRows>(p, first, ahead, [&](auto* rows, auto* columns) VLM_LAMBDA {
      unroll<2>([&](auto half) VLM_LAMBDA {
        std::array<U32, kRows / 2> pairs;
        unroll<kRows / 2>([&](auto pair) VLM_LAMBDA {
          const std::uint32_t* upper = rows + 2 * pair * stride + 2 * half;
          pairs[pair] = vcombine_u32(vld1_u32(upper), vld1_u32(upper + stride));
        });
        unroll<2 * kPanelVectors>([&](auto c) VLM_LAMBDA {
          const U32 two_columns =
              load<U32>(columns + (2 * half + c % 2) * kPanelCols + c / 2 * kLanes);
          unroll<kRows / 2>([&](auto pair) VLM_LAMBDA {
            blocks[pair][c] = multiply_blocks(blocks[pair][c], pairs[pair], two_columns);
          });
        });
      });
    });

    const auto write = sum_writer(p, first, sums);
    unroll<kRows * kPanelVectors>([&](auto place) VLM_LAMBDA {
      constexpr int kRow = place / kPanelVectors;
      constexpr int kVector = place % kPanelVectors;
      if (kRow >= count) return;
      write(kRow, kVector,
            shuffle(blocks[kRow / 2][2 * kVector], blocks[kRow / 2][2 * kVector + 1],
                    [](int i) { return kRow % 2 * 2 + i % 2 + i / 2 * kLanes; }));
    });
  }
};

}  // namespace vlm::kernels::VLM_ISA
