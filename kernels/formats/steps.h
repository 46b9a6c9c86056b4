#pragma once

// Walks a strip of GGUF's blocks through their decoder.

#include "kernels/formats/blocks.h"

namespace vlm::kernels::VLM_ISA {

/// Blocks whose words are already in registers, from byte `start` of `run`.
struct HeldBlocks {
  const U32* run;
  Index start;

  /// As in Blocks, for an even `offset`.
  VLM_INLINE Quad words(Index offset) const {
    const U32* first = run + (start + offset) / 4;
    Quad quad;
    unroll<4>([&](auto i) VLM_LAMBDA {
      quad[i] = (start + offset) % 4 == 0 ? first[i] : straddle(first[i], first[i + 1]);
    });
    return quad;
  }

  VLM_INLINE static U32 straddle(U32 low, U32 high) {
    const U32 swapped = select_bits(0xFFFF, high, low);
    return swapped >> 16 | swapped << 16;
  }
};

/// Alone, a small block's scale takes as many loads as its codes. Two together take half of those.
template <WeightFormat Format>
inline constexpr bool kPaired =
#if defined(VLM_HAS_DOUBLE_RUNS)
    may_be_read_in_pairs(Format);
#else
    false;
#endif

/// Decodes `cols` columns and moves `blocks` and `ahead` past them, prefetching at `ahead`. For
/// each step it calls sink(first, group) as the Decoder does, and then advance(the step's columns).
template <WeightFormat Format, bool OutrunsMemory>
VLM_INLINE void decode_steps(Blocks& blocks, Index cols, const std::byte*& ahead, const auto& sink,
                             const auto& advance) {
  constexpr Index kCols = step_weights(Format);
  constexpr Index kBytes = stored_bytes(Format, kCols);
  constexpr int kSteps = kPaired<Format> ? 2 : 1;
  const auto decode = [&](auto source) VLM_LAMBDA {
    Decoder<Format>::decode(source, [&]<class Group>(int first, const Group& group) VLM_LAMBDA {
      constexpr Index kShare = kLanes * kBytes * Group::kSize / kCols;
      OutrunsMemory ? fetch_twice<kShare>(ahead) : fetch_in_order<kShare>(ahead);
      sink(first, group);
    });
    advance(kCols);
  };
  for (; cols > 0; cols -= kSteps * kCols, blocks.data += kSteps * kBytes) {
    if constexpr (kPaired<Format>) {
      const std::array run = blocks.run_of_words<kBytes / 2>(0);
      decode(HeldBlocks{run.data(), 0});
      if (cols > kCols) [[likely]] {
        decode(HeldBlocks{run.data(), kBytes});
      }
    } else {
      decode(blocks);
    }
  }
}

}  // namespace vlm::kernels::VLM_ISA
