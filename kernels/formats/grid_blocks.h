#pragma once

// GGUF's IQ1, IQ2 and IQ3 formats, whose codes choose points of a grid: of eight weights, or in IQ3
// of four. A block has 256 weights, and all but IQ1_M start with the f16 unit of their scales.

#include "kernels/formats/blocks.h"
#include "third_party/iq_grids/iq_grids.h"

namespace vlm::kernels::VLM_ISA {

/// The four points whose indices have their low bytes in `low` and their high bytes in `high`. Each
/// has its four nibbles in the low halves of four bytes; the high halves are left unclear.
template <std::size_t Count>
VLM_INLINE Quad look_up_points(const std::array<std::uint16_t, Count>& grid, U32 low, U32 high) {
  const auto [even, odd] = look_up_halves<Count>(
      grid.data(),
      {select_bits(0x00FF00FF, low, high << 8), select_bits(0x00FF00FF, low >> 8, high)});
  const auto first = [](U32 two) VLM_LAMBDA { return select_bits(0xFFFF, two, two << 12); };
  const auto second = [](U32 two) VLM_LAMBDA { return select_bits(0xFFFF, two >> 16, two >> 4); };
  return {first(even), first(odd), second(even), second(odd)};
}

/// Which level each of 32 weights has, a byte each.
using LevelNumbers = std::array<U32, 8>;

VLM_INLINE LevelNumbers from_points_of_eight(const Quad& points) {
  LevelNumbers numbers;
  unroll<8>([&](auto i) VLM_LAMBDA { numbers[i] = bit_field<2>(points[i / 2], i % 2 * 2); });
  return numbers;
}

VLM_INLINE LevelNumbers from_points_of_four(const Quad& first, const Quad& second) {
  LevelNumbers numbers;
  unroll<8>([&](auto i)
                VLM_LAMBDA { numbers[i] = bit_field<3>((i < 4 ? first : second)[i % 4], 0); });
  return numbers;
}

/// Adds to the seven signs in each byte the eighth, which makes the count of minuses even.
VLM_INLINE U32 complete_signs(U32 sevens) {
  U32 parity = sevens ^ sevens >> 4;
  parity ^= parity >> 2;
  parity ^= parity >> 1;
  return select_bits(0x7F7F7F7F, sevens, parity << 7);
}

/// The codes of some rising levels, and from the ninth place those of their negatives.
template <const auto& Magnitudes>
struct SignedLevels {
  static constexpr int kZero = Magnitudes.back();
  static constexpr int kBits = std::bit_width(2U * kZero);
  static constexpr auto kCodes = [] {
    std::array<int, 16> values{};
    for (std::size_t i = 0; i < Magnitudes.size(); ++i) {
      values[i] = Magnitudes[i];
      values[8 + i] = -Magnitudes[i];
    }
    return code_table<kZero>(values);
  }();

  /// Yields 32 weights from `first`, in groups of `Size`. A set bit of `signs` is a minus. Each
  /// group's scale is an odd number of units, with its other bits in a nibble of `scales`.
  template <int Size>
  VLM_INLINE static void yield(int first, const LevelNumbers& numbers, U32 signs, U32 scales,
                               F32 unit, const auto& sink) {
    unroll<32 / Size>([&](auto group) VLM_LAMBDA {
      auto codes = centred_codes<kBits, Size>(
          fma(unsigned_field<4>(scales, 4 * group), unit + unit, unit), kZero);
      unroll<Size / 4>([&](auto i) VLM_LAMBDA {
        const int word = group * Size / 4 + i;
        // The product moves four neighbouring bits to bit 3 of four bytes.
        const U32 minus = (signs >> 4 * word & 0xF) * 0x01020408 & 0x08080808;
        codes.words[i] = look_up_bytes(splat_run(kCodes.data()), numbers[word] | minus);
      });
      sink(first + group * Size, codes);
    });
  }
};

using Iq2Levels = SignedLevels<third_party::kIq2Levels>;

/// For each 32 weights, a word of four indices, and one of four times seven signs and a scale.
template <>
struct Decoder<WeightFormat::IQ2_XXS> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 unit = low_f16(blocks.words(0)[0]) * 0.125F;
    const std::array words = blocks.run_of_words<16>(2);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const U32 rest = words[2 * group + 1];
      const Quad points = look_up_points(third_party::kIq2XxsGrid, words[2 * group], U32{});
      Iq2Levels::yield<32>(32 * group, from_points_of_eight(points),
                           complete_signs(spread_fields<7>(rest)), rest >> 28, unit, sink);
    });
  }
};

/// For each 8 weights, a 9-bit index under seven signs; then a scale for each 16.
template <>
struct Decoder<WeightFormat::IQ2_XS> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 unit = low_f16(blocks.words(0)[0]) * 0.125F;
    const std::array words = blocks.run_of_words<18>(2);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const Pair mixed = zip_bytes(words[2 * group], words[2 * group + 1]);
      const auto [low, high] = zip_bytes(mixed[0], mixed[1]);
      const Quad points = look_up_points(third_party::kIq2XsGrid, low, bit_field<1>(high, 0));
      Iq2Levels::yield<16>(32 * group, from_points_of_eight(points),
                           complete_signs(bit_field<7>(high, 1)), bits_from(&words[16], 8 * group),
                           unit, sink);
    });
  }
};

/// The low bytes of 32 indices; a sign for each weight; the indices' top bit pairs; a scale for
/// each 16 weights.
template <>
struct Decoder<WeightFormat::IQ2_S> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 unit = low_f16(blocks.words(0)[0]) * 0.125F;
    const std::array words = blocks.run_of_words<20>(2);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const Quad points = look_up_points(third_party::kIq2SGrid, words[group],
                                         spread_fields<2>(bits_from(&words[16], 8 * group)));
      Iq2Levels::yield<16>(32 * group, from_points_of_eight(points), words[8 + group],
                           bits_from(&words[18], 8 * group), unit, sink);
    });
  }
};

/// 64 indices; then for each 32 weights, a word of four times seven signs and a scale.
template <>
struct Decoder<WeightFormat::IQ3_XXS> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 unit = low_f16(blocks.words(0)[0]) * 0.25F;
    const std::array words = blocks.run_of_words<24>(2);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const auto points = [&](int half) VLM_LAMBDA {
        return look_up_points(third_party::kIq3XxsGrid, words[2 * group + half], U32{});
      };
      const U32 rest = words[16 + group];
      SignedLevels<third_party::kIq3XxsLevels>::yield<32>(
          32 * group, from_points_of_four(points(0), points(1)),
          complete_signs(spread_fields<7>(rest)), rest >> 28, unit, sink);
    });
  }
};

/// The low bytes of 64 indices; their top bits; a sign for each weight; a scale for each 32.
template <>
struct Decoder<WeightFormat::IQ3_S> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 unit = low_f16(blocks.words(0)[0]);
    const std::array words = blocks.run_of_words<27>(2);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const auto points = [&](int half) VLM_LAMBDA {
        return look_up_points(third_party::kIq3SGrid, words[2 * group + half],
                              spread_fields<1>(bits_from(&words[16], 8 * group + 4 * half)));
      };
      SignedLevels<third_party::kIq3SLevels>::yield<32>(
          32 * group, from_points_of_four(points(0), points(1)), words[18 + group],
          words[26] >> 4 * group, unit, sink);
    });
  }
};

// IQ1's levels are -1, 0 and 1, all moved by an eighth: down if a bit is set, and otherwise up.

/// The low bytes of 32 indices; then for each 32 weights, 16 bits: the top three bits of four
/// indices, three of an odd scale, and the one that moves the levels.
template <>
struct Decoder<WeightFormat::IQ1_S> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const F32 unit = low_f16(blocks.words(0)[0]);
    const std::array words = blocks.run_of_words<12>(2);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const U32 rest = bits_from(&words[8], 16 * group);
      const F32 scale = fma(unsigned_field<3>(rest, 12), unit + unit, unit);
      const Quad points =
          look_up_points(third_party::kIq1Grid, words[group], spread_fields<3>(rest));
      sink(32 * group,
           Codes<2, 32>{from_points_of_eight(points), scale,
                        scale * ((rest & 0x8000) != 0 ? splat(-1.125F) : splat(-0.875F))});
    });
  }
};

/// The low bytes of 32 indices; a nibble for each, of its top three bits and the one that moves its
/// levels; then four times 16 bits: three of each of four odd scales, and a nibble of their unit.
template <>
struct Decoder<WeightFormat::IQ1_M> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const std::array words = blocks.run_of_words<14>(0);
    const auto unit_byte = [](U32 word)
                               VLM_LAMBDA { return (word >> 12 & 0xF) | (word >> 24 & 0xF0); };
    const F32 eighth = low_f16(unit_byte(words[12]) | unit_byte(words[13]) << 8) * 0.125F;
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const U32 nibbles = spread_fields<4>(bits_from(&words[8], 16 * group));
      const LevelNumbers numbers = from_points_of_eight(
          look_up_points(third_party::kIq1Grid, words[group], bit_field<3>(nibbles, 0)));
      const U32 scales = bits_from(&words[12], group / 2 * 16 + group % 2 * 6);
      const U32 rises = bit_field<1>(~nibbles, 3) << 1;
      unroll<2>([&](auto half) VLM_LAMBDA {
        auto codes = centred_codes<5, 16>(
            fma(unsigned_field<3>(scales, 3 * half), eighth + eighth, eighth), 9);
        unroll<4>([&](auto i) VLM_LAMBDA {
          const U32 rise = (rises >> 8 * (2 * half + i / 2) & 0xFF) * 0x01010101;
          codes.words[i] = numbers[4 * half + i] << 3 | rise;
        });
        sink(32 * group + 16 * half, codes);
      });
    });
  }
};

}  // namespace vlm::kernels::VLM_ISA
