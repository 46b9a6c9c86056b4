#pragma once

#include "kernels/formats/blocks.h"

namespace vlm::kernels::VLM_ISA {

template <>
struct Decoder<WeightFormat::F32> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    unroll<4>([&](auto group) VLM_LAMBDA {
      const std::array words = blocks.run_of_words<8>(32 * group);
      Floats floats;
      unroll<8>([&](auto i) VLM_LAMBDA { floats.values[i] = as<F32>(words[i]); });
      sink(8 * group, floats);
    });
  }
};

/// Two 16-bit floats in each word.
VLM_INLINE void decode_pairs(Blocks blocks, const auto& low, const auto& high, const auto& sink) {
  unroll<2>([&](auto half) VLM_LAMBDA {
    const std::array quads = blocks.two_quads(32 * half);
    unroll<2>([&](auto group) VLM_LAMBDA {
      Floats floats;
      unroll<4>([&](auto i) VLM_LAMBDA {
        floats.values[2 * i] = low(quads[group][i]);
        floats.values[2 * i + 1] = high(quads[group][i]);
      });
      sink(16 * half + 8 * group, floats);
    });
  });
}

template <>
struct Decoder<WeightFormat::F16> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    decode_pairs(
        blocks, [](U32 words) VLM_LAMBDA { return low_f16(words); },
        [](U32 words) VLM_LAMBDA { return high_f16(words); }, sink);
  }
};

template <>
struct Decoder<WeightFormat::BF16> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    decode_pairs(
        blocks, [](U32 words) VLM_LAMBDA { return as<F32>(words << 16); },
        [](U32 words) VLM_LAMBDA { return as<F32>(words & 0xFFFF0000); }, sink);
  }
};

}  // namespace vlm::kernels::VLM_ISA
