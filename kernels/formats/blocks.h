#pragma once

// What the decoder of a weight format reads and what it yields.
//
// A decoder works on a strip of kLanes weight rows at once, a row in each lane. So it reads like
// the format's scalar definition, a product needs no sums across lanes, and its output is already
// in the order that a panel wants.

#include "kernels/formats/strip.h"
#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {

/// The same block of each row of a strip.
struct Blocks {
  const std::byte* data;
  Index stride;

  /// The four words at byte `offset` of each row's block.
  VLM_INLINE Quad words(Index offset) const {
    const std::byte* first = data + offset;
    return transpose_words({load_runs(first, 4 * stride), load_runs(first + stride, 4 * stride),
                            load_runs(first + 2 * stride, 4 * stride),
                            load_runs(first + 3 * stride, 4 * stride)});
  }
};

VLM_INLINE F32 low_f16(U32 words) { return from_halves(low_halves(words)); }
VLM_INLINE F32 high_f16(U32 words) { return low_f16(words >> 16); }

/// Byte `index` of each word.
VLM_INLINE F32 unsigned_byte(U32 words, int index) {
  return convert<F32>(as<I32>(words >> 8 * index & 0xFF));
}
VLM_INLINE F32 signed_byte(U32 words, int index) {
  return convert<F32>(as<I32>(words << (24 - 8 * index)) >> 24);
}

/// `Bits` bits of each byte, from bit `first` up.
template <int Bits>
VLM_INLINE U32 bit_field(U32 bytes, int first) {
  return bytes >> first & 0x01010101U * ((1U << Bits) - 1);
}

/// Consecutive weights of each row that are worth scale * code + offset. Codes of fewer than 8 bits
/// are unsigned. Those of 8 are signed, plus kInt8Bias, as dot_int8 wants them.
template <int Bits, int Size>
struct Codes {
  static constexpr int kBits = Bits;
  static constexpr int kSize = Size;

  std::array<U32, Size / 4> words;
  F32 scale;
  F32 offset;

  VLM_INLINE F32 value(int index) const {
    const U32 word = words[index / 4];
    const bool is_signed = Bits == 8 && kInt8Bias == 0;
    return fma(is_signed ? signed_byte(word, index % 4) : unsigned_byte(word, index % 4), scale,
               offset);
  }
};

/// Consecutive weights of each row.
struct Floats {
  static constexpr int kSize = 8;

  std::array<F32, kSize> values;

  VLM_INLINE F32 value(int index) const { return values[index]; }
};

/// Decoder<format>::decode(blocks, sink) calls sink(first, group) for each group of Codes or Floats
/// in a step of the format, where `first` counts weights from the step's start.
template <WeightFormat Format>
struct Decoder;

}  // namespace vlm::kernels::VLM_ISA
