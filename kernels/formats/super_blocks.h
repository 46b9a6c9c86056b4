#pragma once

// GGUF's K formats: 256 weights a block, in groups whose scales are themselves quantized.

#include "kernels/formats/blocks.h"

namespace vlm::kernels::VLM_ISA {

/// The f16 units of scales and of minimums; eight 6-bit scales and minimums in 12 bytes; with 5
/// bits, 32 bytes in which bit g is the top bit of a code of group g; then, for each two groups,
/// 32 bytes whose low nibbles are the first's codes and high nibbles the second's.
template <int Bits>
struct SuperBlockDecoder {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const Quad head = blocks.words(0);
    const F32 scale_unit = low_f16(head[0]);
    const F32 offset_unit = -high_f16(head[0]);
    // The last four values take their top two bits from the bytes of the first four.
    const auto unpack = [&](U32 bytes, int nibble) VLM_LAMBDA {
      return std::array{bit_field<6>(bytes, 0),
                        bit_field<4>(head[3], 4 * nibble) | bit_field<2>(bytes, 6) << 4};
    };
    const std::array scales = unpack(head[1], 0);
    const std::array minimums = unpack(head[2], 1);
    std::array<Quad, 2> top_bits;
    if (Bits == 5) top_bits = blocks.two_quads(16);

#pragma GCC unroll 1
    for (int pair = 0; pair < 4; ++pair) {
      const Index start = (Bits == 5 ? 48 : 16) + 32 * pair;
      const std::array nibbles = blocks.two_quads(start);
      unroll<2>([&](auto nibble) VLM_LAMBDA {
        const int group = 2 * pair + nibble;
        Codes<Bits, 32> codes{.scale = scale_unit * unsigned_byte(scales[pair / 2], group % 4),
                              .offset = offset_unit * unsigned_byte(minimums[pair / 2], group % 4)};
        unroll<8>([&](auto i) VLM_LAMBDA {
          codes.words[i] = bit_field<4>(nibbles[i / 4][i % 4], 4 * nibble);
          if (Bits == 5) codes.words[i] |= bit_field<1>(top_bits[i / 4][i % 4], group) << 4;
        });
        sink(32 * group, codes);
      });
    }
  }
};

template <>
struct Decoder<WeightFormat::Q4_K> : SuperBlockDecoder<4> {};
template <>
struct Decoder<WeightFormat::Q5_K> : SuperBlockDecoder<5> {};

/// 128 bytes of low nibbles, 64 of top bit pairs, a signed scale for each 16 weights, and the f16
/// unit of those. In each half of the block, weight 32q + i has its nibble in byte 32 (q % 2) + i,
/// the high one from q = 2, and its top bits in pair q of byte i.
template <>
struct Decoder<WeightFormat::Q6_K> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const Quad scales = blocks.words(192);
    const F32 unit = high_f16(blocks.words(194)[3]);
#pragma GCC unroll 1
    for (int half = 0; half < 2; ++half) {
      const std::array nibbles{blocks.two_quads(Index{64} * half),
                               blocks.two_quads(64 * half + 32)};
      const std::array top_bits = blocks.two_quads(128 + 32 * half);
      unroll<2>([&](auto run) VLM_LAMBDA {
        unroll<4>([&](auto q) VLM_LAMBDA {
          const F32 scale = unit * signed_byte(scales[2 * half + q / 2], q % 2 * 2 + run);
          Codes<6, 16> codes{.scale = scale, .offset = scale * -32.0F};
          unroll<4>([&](auto i) VLM_LAMBDA {
            const U32 top =
                q < 2 ? top_bits[run][i] << (4 - 2 * q) : top_bits[run][i] >> (2 * q - 4);
            codes.words[i] = bit_field<4>(nibbles[q % 2][run][i], q / 2 * 4) | (top & 0x30303030);
          });
          sink(128 * half + 32 * q + 16 * run, codes);
        });
      });
    }
  }
};

}  // namespace vlm::kernels::VLM_ISA
