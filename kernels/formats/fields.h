#pragma once

// Readers of codes that are stored apart from their scales, one for each CodeLayout. Each read()
// gives a strip's next 32 codes, a byte each.

#include "kernels/formats/blocks.h"

namespace vlm::kernels::VLM_ISA {

using CodeWords = std::array<U32, 8>;

/// What to invert in codes of 8 bits, so that integers are as in Codes.
VLM_INLINE std::uint32_t flip_for(const WeightMatrix& matrix) {
  const CodeType unchanged = kInt8Bias == 0 ? CodeType::Signed : CodeType::Unsigned;
  return matrix.split.type == unchanged || has_e4m3_codes(matrix) ? 0 : 0x80808080;
}

/// How much more than their values the codes then are.
VLM_INLINE float excess_of(const SplitLayout& split) {
  return split.bits < 8 ? 0.0F : kInt8Bias - (split.type == CodeType::Unsigned ? 128.0F : 0.0F);
}

/// Prefetches some bytes of runs, and moves past them.
template <int Bytes>
VLM_INLINE void fetch_runs(Ahead& ahead) {
  fetch_in_order<Bytes>(ahead.next);
  ahead.left_in_run -= Bytes;
  if (ahead.left_in_run <= 0) [[unlikely]] {
    ahead.next += ahead.stride - ahead.run_bytes + ahead.left_in_run;
    ahead.left_in_run = ahead.run_bytes;
  }
}

template <int Bits>
struct FieldReader {
  static constexpr int kBits = Bits;
  static constexpr int kShare = 4 * Bits * kLanes;  ///< The bytes that a read() takes.

  /// From the strip's column `first`, a multiple of kLongestStep.
  VLM_INLINE FieldReader(const Strip& strip, Index first)
      : data(strip.data + first / kLongestStep * strip.part_bytes),
        stride(strip.stride),
        flip(flip_for(*strip.matrix)) {}

  VLM_INLINE CodeWords to_bytes(const U32* stream) const {
    if constexpr (Bits < 8) {
      return unpack_fields<Bits>(stream);
    } else {
      CodeWords words;
      unroll<8>([&](auto i) VLM_LAMBDA { words[i] = stream[i] ^ flip; });
      return words;
    }
  }

  const std::byte* data;
  Index stride;
  std::uint32_t flip;
};

template <int Bits, bool Swapped = false>
struct RowsReader : FieldReader<Bits> {
  using FieldReader<Bits>::FieldReader;

  VLM_INLINE CodeWords read(Ahead& ahead) {
    fetch_twice<RowsReader::kShare>(ahead.next);
    const std::array stream = Blocks{this->data, this->stride}.run_of_words<std::max(Bits, 4)>(0);
    this->data += Index{4} * Bits;
    return Swapped ? unpack_nibbles(stream.data(), 4) : this->to_bytes(stream.data());
  }
};

using SwappedPairsReader = RowsReader<4, true>;

template <int Bits>
struct WordsReader : FieldReader<Bits> {
  using FieldReader<Bits>::FieldReader;

  VLM_INLINE CodeWords read(Ahead& ahead) {
    fetch_runs<WordsReader::kShare>(ahead);
    std::array<U32, Bits> stream;
    unroll<Bits>([&](auto i) VLM_LAMBDA {
      stream[i] = load<U32>(this->data);
      this->data += this->stride;
    });
    return this->to_bytes(stream.data());
  }
};

/// It loads eight bytes of each column, in which the strip's rows start at its `row` modulo 8.
struct AwqReader : FieldReader<4> {
  VLM_INLINE AwqReader(const Strip& strip, Index first)
      : FieldReader(strip, first),
        fields(awq_field(as<U32>(lane_numbers()) + static_cast<std::uint32_t>(strip.row % 8))) {}

  VLM_INLINE CodeWords read(Ahead& ahead) {
    using Longs = std::uint64_t __attribute__((vector_size(kLanes * 4)));
    fetch_runs<kShare>(ahead);
    const auto next_column = [&]() VLM_LAMBDA {
      const Longs column = load<std::uint64_t>(data) - Longs{};
      data += stride;
      return column;
    };
    const auto next_two = [&]() VLM_LAMBDA {
      const Longs first = next_column();
      const Longs both =
          shuffle(first, next_column(), [](int i) { return i + i % 2 * kLanes / 2; });
      return look_up_bytes(as<U32>(both), (fields >> 1) * 0x01010101 + 0x08000800);
    };
    CodeWords words;
    unroll<8>([&](auto i) VLM_LAMBDA {
      const U32 first = next_two();
      words[i] = bit_field<4>(select_bits(0xFFFF, first, next_two()) >> (fields & 1) * 4, 0);
    });
    return words;
  }

  U32 fields;
};

}  // namespace vlm::kernels::VLM_ISA
