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

  /// The eight words there. Loads are what limits a product of several rows, so prefer this.
  VLM_INLINE std::array<Quad, 2> two_quads(Index offset) const {
#if defined(VLM_HAS_DOUBLE_RUNS)
    std::array<Quad, 2> runs;
    unroll<4>([&](auto i) VLM_LAMBDA {
      const Pair pair = load_double_runs(data + offset + i * stride, 4 * stride);
      runs[0][i] = pair[0];
      runs[1][i] = pair[1];
    });
    return {transpose_words(runs[0]), transpose_words(runs[1])};
#else
    return {words(offset), words(offset + 16)};
#endif
  }

  /// The `Count` words there, at least four.
  template <int Count>
  VLM_INLINE std::array<U32, Count> run_of_words(Index offset) const {
    std::array<U32, Count> run;
    unroll<ceil_div(Count, 8)>([&](auto part) VLM_LAMBDA {
      constexpr int kSize = Count - 8 * part > 4 && Count >= 8 ? 8 : 4;
      constexpr int kFirst = std::min(8 * part, Count - kSize);
      if constexpr (kSize == 8) {
        const std::array quads = two_quads(offset + Index{4} * kFirst);
        unroll<8>([&](auto i) VLM_LAMBDA { run[kFirst + i] = quads[i / 4][i % 4]; });
      } else {
        const Quad first = words(offset + Index{4} * kFirst);
        const Quad last = words(offset + Index{4} * (Count - 4));
        unroll<4>([&](auto i) VLM_LAMBDA {
          run[kFirst + i] = first[i];
          run[Count - 4 + i] = last[i];
        });
      }
    });
    return run;
  }
};

VLM_INLINE F32 low_f16(U32 words) { return from_halves(low_halves(words)); }
VLM_INLINE F32 high_f16(U32 words) { return low_f16(words >> 16); }

/// `Bits` bits of each word, from bit `first` up.
template <int Bits>
VLM_INLINE F32 unsigned_field(U32 words, int first) {
  return convert<F32>(as<I32>(words >> first & ((1U << Bits) - 1)));
}

/// Byte `index` of each word.
VLM_INLINE F32 unsigned_byte(U32 words, int index) { return unsigned_field<8>(words, 8 * index); }
VLM_INLINE F32 signed_byte(U32 words, int index) {
  return convert<F32>(as<I32>(words << (24 - 8 * index)) >> 24);
}

/// `Bits` bits of each byte, from bit `first` up.
template <int Bits>
VLM_INLINE U32 bit_field(U32 bytes, int first) {
  return bytes >> first & 0x01010101U * ((1U << Bits) - 1);
}

/// A run of words from its bit `first` on, as far as that word goes.
VLM_INLINE U32 bits_from(const U32* words, int first) { return words[first / 32] >> first % 32; }

/// The lowest four fields of `Bits` bits, each in a byte.
template <int Bits>
VLM_INLINE U32 spread_fields(U32 fields) {
  if constexpr (Bits == 1) {
    return (fields & 0xF) * 0x00204081 & 0x01010101;
  } else {
    const U32 pairs = select_bits(0x0000FFFF, fields, fields << (16 - 2 * Bits));
    return bit_field<Bits>(select_bits(0x00FF00FF, pairs, pairs << (8 - Bits)), 0);
  }
}

/// The nibbles of four words, each in a byte. Of a byte's two, the one from bit `first` is first.
VLM_INLINE std::array<U32, 8> unpack_nibbles(const U32* words, int first) {
  std::array<U32, 8> bytes;
  unroll<4>([&](auto i) VLM_LAMBDA {
    const Pair pair = zip_bytes(bit_field<4>(words[i], first), bit_field<4>(words[i], 4 - first));
    bytes[2 * i] = pair[0];
    bytes[2 * i + 1] = pair[1];
  });
  return bytes;
}

/// The 32 fields in a little-endian stream of `Bits` words, each in a byte.
template <int Bits>
VLM_INLINE std::array<U32, 8> unpack_fields(const U32* stream) {
  std::array<U32, 8> bytes;
  if constexpr (Bits == 4) {
    bytes = unpack_nibbles(stream, 0);
  } else {
    unroll<8>([&](auto i) VLM_LAMBDA {
      constexpr int kFirst = 4 * Bits * i;
      U32 fields = bits_from(stream, kFirst);
      if constexpr (kFirst % 32 + 4 * Bits > 32)
        fields |= stream[kFirst / 32 + 1] << (32 - kFirst % 32);
      bytes[i] = spread_fields<Bits>(fields);
    });
  }
  return bytes;
}

/// An E4M3 number moved to the fields of an f16 is this many times too small, subnormal or not.
inline constexpr float kE4M3Factor = 256;

/// Each takes the lowest byte of a word. Neither makes NaN of the code that stands for it.
VLM_INLINE F32 low_e4m3(U32 words) {
  return low_f16((words << 7 & 0x3F80) | (words << 8 & 0x8000)) * kE4M3Factor;
}
VLM_INLINE F32 low_e8m0(U32 words) {
  return as<F32>(max(as<I32>((words & 0xFF) << 23), as<I32>(splat(0x1p-127F))));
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

/// Codes, yet to be filled in, that are worth scale * (code - zero).
template <int Bits, int Size>
VLM_INLINE Codes<Bits, Size> centred_codes(F32 scale, float zero) {
  return {.scale = scale, .offset = scale * -zero};
}

/// Sixteen signed values as the codes that look_up_bytes gives: each plus `Zero`.
template <int Zero>
constexpr std::array<std::uint8_t, 16> code_table(const std::array<int, 16>& values) {
  std::array<std::uint8_t, 16> codes{};
  for (std::size_t i = 0; i < codes.size(); ++i)
    codes[i] = static_cast<std::uint8_t>(values[i] + Zero);
  return codes;
}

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

/// Calls body(constant) with `format`, which is no later than `Last`, as a compile-time constant.
template <WeightFormat Last, class Body>
VLM_INLINE void with_format(WeightFormat format, const Body& body) {
  with_constant<static_cast<int>(Last) + 1>(
      static_cast<int>(format) + 1, [&](auto number) VLM_LAMBDA {
        body(std::integral_constant<WeightFormat, static_cast<WeightFormat>(number - 1)>{});
      });
}

/// Prefetches some bytes and moves past them. The rows of a strip are too many and too short for
/// the hardware to follow. But together they are one run of memory, and so is the next strip, which
/// a decoder's caller fetches in order meanwhile.
template <Index Bytes>
VLM_INLINE void fetch_in_order(const std::byte*& ahead) {
  unroll<ceil_div(Bytes, kCacheLine)>([&](auto line)
                                          VLM_LAMBDA { prefetch(ahead + line * kCacheLine); });
  ahead += Bytes;
}

/// The same, for a loop that outruns memory. A core drops prefetches while its queue is full, so
/// this asks for each line again a little later, which streams 5% faster on Zen 5. Loading the
/// lines instead was 45% slower.
template <Index Bytes>
VLM_INLINE void fetch_twice(const std::byte*& ahead) {
  constexpr Index kLag = 4096;
  const std::byte* behind = ahead - kLag;
  fetch_in_order<Bytes>(ahead);
  fetch_in_order<Bytes>(behind);
}

}  // namespace vlm::kernels::VLM_ISA
