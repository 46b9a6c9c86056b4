#pragma once

// GGUF's formats whose 4-bit codes choose one of 16 levels.

#include "kernels/formats/blocks.h"
#include "third_party/iq_grids/iq_grids.h"

namespace vlm::kernels::VLM_ISA {

struct NonLinearLevels {
  static constexpr int kBits = 8;
  static constexpr int kZero = kInt8Bias;
  static constexpr auto kCodes = code_table<kZero>(third_party::kIq4Levels);
};

/// E2M1, doubled so as to be whole numbers.
struct DoubledE2M1 {
  static constexpr int kBits = 5;
  static constexpr int kZero = 12;
  static constexpr auto kCodes =
      code_table<kZero>({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
};

/// The `Size` weights whose first half is in the low nibbles of some words, and second in the high.
template <class Table, int Size>
VLM_INLINE auto look_up_nibbles(const U32* nibbles, F32 scale) {
  constexpr int kWords = Size / 8;
  auto codes = centred_codes<Table::kBits, Size>(scale, Table::kZero);
  unroll<2 * kWords>([&](auto i) VLM_LAMBDA {
    codes.words[i] = look_up_bytes(splat_run(Table::kCodes.data()),
                                   bit_field<4>(nibbles[i % kWords], i / kWords * 4));
  });
  return codes;
}

/// An f16 scale, then 16 bytes of codes.
template <>
struct Decoder<WeightFormat::IQ4_NL> {
  VLM_INLINE static void decode(auto blocks, const auto& sink) {
    sink(0,
         look_up_nibbles<NonLinearLevels, 32>(blocks.words(2).data(), low_f16(blocks.words(0)[0])));
  }
};

/// The f16 unit of eight 6-bit scales; their top bit pairs; their nibbles; 16 bytes of codes each.
template <>
struct Decoder<WeightFormat::IQ4_XS> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const Quad head = blocks.words(0);
    const F32 unit = low_f16(head[0]);
    for_each_index<8>([&](int group) VLM_LAMBDA {
      const U32 scale = select_bits(0xF, head[1] >> 4 * group, head[0] >> (12 + 2 * group));
      sink(32 * group, look_up_nibbles<NonLinearLevels, 32>(
                           blocks.words(8 + 16 * group).data(),
                           fma(unsigned_field<6>(scale, 0), unit, unit * -32.0F)));
    });
  }
};

/// An E8M0 scale, then 16 bytes of codes.
template <>
struct Decoder<WeightFormat::MXFP4> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    sink(0, look_up_nibbles<DoubledE2M1, 32>(blocks.words(1).data(),
                                             low_e8m0(blocks.words(0)[0]) * 0.5F));
  }
};

/// Four unsigned E4M3 scales, in which the code of NaN means zero, then 8 bytes of codes each.
template <>
struct Decoder<WeightFormat::NVFP4> {
  VLM_INLINE static void decode(Blocks blocks, const auto& sink) {
    const std::array words = blocks.run_of_words<9>(0);
    unroll<4>([&](auto group) VLM_LAMBDA {
      const U32 byte = words[0] >> 8 * group & 0xFF;
      const F32 scale = low_e4m3(byte == 0x7F ? U32{} : byte & 0x7F) * 0.5F;
      sink(16 * group, look_up_nibbles<DoubledE2M1, 16>(&words[1 + 2 * group], scale));
    });
  }
};

}  // namespace vlm::kernels::VLM_ISA
