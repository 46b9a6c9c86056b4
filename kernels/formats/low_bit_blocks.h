#pragma once

// GGUF's formats of one to three bits a code that need no table.

#include "kernels/formats/blocks.h"

namespace vlm::kernels::VLM_ISA {

/// 64 bytes hold 256 codes of two bits: in each half, code 32q + i is pair q of byte i. This gives
/// the word of codes from 32 * group + 4 * word.
VLM_INLINE U32 bit_pairs(const U32* words, int group, int word) {
  return bit_field<2>(words[group / 4 * 8 + word], group % 4 * 2);
}

/// A byte for each 16 weights, with their scale in its low nibble and their minimum in its high
/// one; the codes, as bit_pairs; the f16 units of scales and of minimums.
template <>
struct Decoder<WeightFormat::Q2_K> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const Quad scales = blocks.words(0);
    const U32 units = blocks.words(68)[3];
    const F32 scale_unit = low_f16(units);
    const F32 offset_unit = -high_f16(units);
    for_each_index<2>([&](int half) VLM_LAMBDA {
      const std::array words = blocks.run_of_words<8>(16 + 32 * half);
      unroll<8>([&](auto run) VLM_LAMBDA {
        const U32 nibbles = scales[2 * half + run / 4];
        Codes<2, 16> codes{.scale = scale_unit * unsigned_field<4>(nibbles, run % 4 * 8),
                           .offset = offset_unit * unsigned_field<4>(nibbles, run % 4 * 8 + 4)};
        unroll<4>([&](auto i) VLM_LAMBDA {
          codes.words[i] = bit_pairs(words.data(), run / 2, run % 2 * 4 + i);
        });
        sink(128 * half + 16 * run, codes);
      });
    });
  }
};

/// 32 bytes in which bit g of byte i is the top bit of code 32g + i; the low bits, as bit_pairs; a
/// 6-bit scale for each 16 weights, as 8 bytes of nibbles and 4 of bit pairs; their f16 unit.
template <>
struct Decoder<WeightFormat::Q3_K> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const std::array words = blocks.run_of_words<27>(0);
    const F32 unit = high_f16(blocks.words(94)[3]);
    Quad scales;
    unroll<4>([&](auto i) VLM_LAMBDA {
      scales[i] = bit_field<4>(words[24 + i % 2], i / 2 * 4) | bit_field<2>(words[26], 2 * i) << 4;
    });
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const U32 two_scales = bits_from(scales.data(), 16 * group);
      unroll<2>([&](auto run) VLM_LAMBDA {
        auto codes =
            centred_codes<3, 16>(fma(unsigned_byte(two_scales, run), unit, unit * -32.0F), 4);
        unroll<4>([&](auto i) VLM_LAMBDA {
          codes.words[i] = bit_pairs(&words[8], group, 4 * run + i) |
                           bit_field<1>(words[4 * run + i], group) << 2;
        });
        sink(32 * group + 16 * run, codes);
      });
    });
  }
};

/// Ternary codes, as bit_pairs, and an f16 scale.
template <>
struct Decoder<WeightFormat::TQ2_0> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const std::array words = blocks.run_of_words<16>(0);
    auto codes = centred_codes<2, 32>(high_f16(blocks.words(50)[3]), 1);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      unroll<8>([&](auto i) VLM_LAMBDA { codes.words[i] = bit_pairs(words.data(), group, i); });
      sink(32 * group, codes);
    });
  }
};

/// Each byte is a fraction whose first digits in base 3 are codes. The five digits of 32 bytes come
/// first, a digit at a time; then five of 16 bytes; then four of 4 bytes. An f16 scale follows.
template <>
struct Decoder<WeightFormat::TQ1_0> {
  /// Takes the next digit out of each byte.
  VLM_INLINE static U32 next_digits(U32& bytes) {
    const U32 even = (bytes & 0x00FF00FF) * 3;
    const U32 odd = (bytes >> 8 & 0x00FF00FF) * 3;
    bytes = select_bits(0x00FF00FF, even, odd << 8);
    return select_bits(0x00FF00FF, even >> 8, odd);
  }

  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    std::array words = blocks.run_of_words<13>(0);
    auto codes = centred_codes<2, 32>(high_f16(blocks.words(38)[3]), 1);
    for_each_index<5>([&](int group) VLM_LAMBDA {
      unroll<8>([&](auto i) VLM_LAMBDA { codes.words[i] = next_digits(words[i]); });
      sink(32 * group, codes);
    });
    unroll<3>([&](auto group) VLM_LAMBDA {
      unroll<8>([&](auto i) VLM_LAMBDA {
        codes.words[i] = next_digits(words[8 * group + i < 20 ? 8 + i % 4 : 12]);
      });
      sink(160 + 32 * group, codes);
    });
  }
};

/// An f16 scale, then 16 bytes of codes, lowest bits first. One bit means -1 or 1; two, -1 to 2.
template <int Bits>
struct FieldDecoder {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 scale = low_f16(blocks.words(0)[0]);
    const Quad words = blocks.words(2);
    Codes<Bits, 32> codes{.scale = Bits == 1 ? scale + scale : scale, .offset = -scale};
    for_each_index<4 / Bits>([&](int group) VLM_LAMBDA {
      codes.words = unpack_fields<Bits>(&words[Bits * group]);
      sink(32 * group, codes);
    });
  }
};

template <>
struct Decoder<WeightFormat::Q1_0> : FieldDecoder<1> {};
template <>
struct Decoder<WeightFormat::Q2_0> : FieldDecoder<2> {};

}  // namespace vlm::kernels::VLM_ISA
