#pragma once

// GGUF's formats of 32 weights a block.

#include "kernels/formats/blocks.h"

namespace vlm::kernels::VLM_ISA {

/// An f16 scale, then 32 signed bytes.
template <>
struct Decoder<WeightFormat::Q8_0> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 scale = low_f16(blocks.words(0)[0]);
    Codes<8, 32> codes{.scale = scale, .offset = scale * float{-kInt8Bias}};
    const std::array words = blocks.run_of_words<8>(2);
    unroll<8>([&](auto i) VLM_LAMBDA { codes.words[i] = words[i] ^ 0x01010101U * kInt8Bias; });
    sink(0, codes);
  }
};

/// An f16 scale; an f16 offset, unless the codes are centred; with 5 bits, a word of each code's
/// top bit; then 16 bytes whose low nibbles are the first 16 codes and high nibbles the rest.
template <int Bits, bool Centred>
struct NibbleDecoder {
  VLM_INLINE static void decode(auto blocks, const auto& sink) {
    constexpr int kScaleBytes = Centred ? 2 : 4;
    const Quad head = blocks.words(0);
    const F32 scale = low_f16(head[0]);
    const F32 offset = Centred ? scale * float{-(1 << (Bits - 1))} : high_f16(head[0]);
    const U32 top_bits = Centred ? head[0] >> 16 | head[1] << 16 : head[1];
    const Quad nibbles = blocks.words(kScaleBytes + (Bits == 5 ? 4 : 0));
    Codes<Bits, 32> codes{.scale = scale, .offset = offset};
    unroll<8>([&](auto i) VLM_LAMBDA {
      codes.words[i] = bit_field<4>(nibbles[i % 4], i / 4 * 4);
      // The product moves four neighbouring bits to bit 4 of four bytes.
      if (Bits == 5) codes.words[i] |= (top_bits >> 4 * i & 0xF) * 0x02040810 & 0x10101010;
    });
    sink(0, codes);
  }
};

template <>
struct Decoder<WeightFormat::Q4_0> : NibbleDecoder<4, true> {};
template <>
struct Decoder<WeightFormat::Q4_1> : NibbleDecoder<4, false> {};
template <>
struct Decoder<WeightFormat::Q5_0> : NibbleDecoder<5, true> {};
template <>
struct Decoder<WeightFormat::Q5_1> : NibbleDecoder<5, false> {};

}  // namespace vlm::kernels::VLM_ISA
