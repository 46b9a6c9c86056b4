// Stages codes that are stored apart from their scales.

#include "kernels/formats/stage.h"

namespace vlm::kernels::VLM_ISA {
namespace {

using Words = std::array<U32, 8>;

/// Prefetches `Bytes` bytes of runs, or if that is under a line, a line when it is their turn.
template <int Bytes>
VLM_INLINE void fetch_runs(Ahead& ahead) {
  constexpr Index kLines = ceil_div(Bytes, kCacheLine);
  unroll<kLines>([&](auto) VLM_LAMBDA {
    prefetch(ahead.next);
    ahead.next += Bytes / kLines;
    ahead.left_in_run -= Bytes / kLines;
    if (ahead.left_in_run <= 0) [[unlikely]] {
      ahead.next += ahead.stride - ahead.run_bytes;
      ahead.left_in_run += ahead.run_bytes;
    }
  });
}

/// Stages 32 codes at a time from read(data), which are `advance` bytes apart.
template <int Bits, bool ByColumns>
VLM_INLINE void stage_codes(const std::byte* data, Index advance, Stage& stage, Ahead& shared,
                            const auto& read) {
  Ahead ahead = shared;
  const std::uint32_t* end = &stage.words[0] + stage.cols / 4 * kLanes;
  for (std::uint32_t* to = stage.words.data(); to != end;
       to += Index{8} * kLanes, data += advance) {
    if constexpr (ByColumns) {
      fetch_runs<4 * Bits * kLanes>(ahead);
    } else {
      fetch_in_order<4 * Bits * kLanes>(ahead.next);
    }
    const Words words = read(data);
    unroll<8>([&](auto i) VLM_LAMBDA { store(to + i * kLanes, words[i]); });
  }
  shared = ahead;
}

/// `flip` is for codes of 8 bits, whose top bits may have to be inverted.
template <int Bits>
VLM_INLINE Words to_bytes(const U32* stream, std::uint32_t flip) {
  if constexpr (Bits < 8) {
    return unpack_fields<Bits>(stream);
  } else {
    Words words;
    unroll<8>([&](auto i) VLM_LAMBDA { words[i] = stream[i] ^ flip; });
    return words;
  }
}

template <int Bits>
[[gnu::noinline]] void stage_rows(Blocks part, std::uint32_t flip, Stage& stage, Ahead& ahead) {
  stage_codes<Bits, false>(
      part.data, Index{4} * Bits, stage, ahead, [&](const std::byte* data) VLM_LAMBDA {
        return to_bytes<Bits>(Blocks{data, part.stride}.run_of_words<std::max(Bits, 4)>(0).data(),
                              flip);
      });
}

[[gnu::noinline]] void stage_swapped_pairs(Blocks part, Stage& stage, Ahead& ahead) {
  stage_codes<4, false>(part.data, 16, stage, ahead, [&](const std::byte* data) VLM_LAMBDA {
    return unpack_nibbles(Blocks{data, part.stride}.words(0).data(), 4);
  });
}

template <int Bits>
[[gnu::noinline]] void stage_words(Blocks part, std::uint32_t flip, Stage& stage, Ahead& ahead) {
  stage_codes<Bits, true>(
      part.data, Bits * part.stride, stage, ahead, [&](const std::byte* data) VLM_LAMBDA {
        std::array<U32, Bits> stream;
        unroll<Bits>([&](auto i) VLM_LAMBDA { stream[i] = load<U32>(data + i * part.stride); });
        return to_bytes<Bits>(stream.data(), flip);
      });
}

/// The strip's rows start at `row` of the 16 that lie in eight bytes of each column.
[[gnu::noinline]] void stage_awq(Blocks part, std::uint32_t row, Stage& stage, Ahead& ahead) {
  using Longs = std::uint64_t __attribute__((vector_size(kLanes * 4)));
  const U32 fields = awq_field(as<U32>(lane_numbers()) + row);
  const U32 places = (fields >> 1) * 0x01010101 + 0x08000800;
  const U32 shifts = (fields & 1) * 4;
  stage_codes<4, true>(
      part.data, 32 * part.stride, stage, ahead, [&](const std::byte* data) VLM_LAMBDA {
        const auto next_column = [&]() VLM_LAMBDA {
          const Longs column = load<std::uint64_t>(data) - Longs{};
          data += part.stride;
          return column;
        };
        const auto next_two = [&]() VLM_LAMBDA {
          const Longs first = next_column();
          const Longs both =
              shuffle(first, next_column(), [](int i) { return i + i % 2 * kLanes / 2; });
          return look_up_bytes(as<U32>(both), places);
        };
        Words words;
        unroll<8>([&](auto i) VLM_LAMBDA {
          const U32 first = next_two();
          words[i] = bit_field<4>(select_bits(0xFFFF, first, next_two()) >> shifts, 0);
        });
        return words;
      });
}

void stage_layout(const Strip& strip, Index first, Stage& stage, Ahead& ahead) {
  const Blocks part{strip.data + first / kLongestStep * strip.part_bytes, strip.stride};
  const CodeType unchanged = kInt8Bias == 0 ? CodeType::Signed : CodeType::Unsigned;
  const std::uint32_t flip =
      stage.type == unchanged || stage.type == CodeType::E4M3 ? 0 : 0x80808080;
  switch (strip.matrix->split.layout) {
    case CodeLayout::Rows:
      return with_one_of<4, 8, 2, 3, 5, 6>(
          stage.bits, [&](auto bits) VLM_LAMBDA { stage_rows<bits>(part, flip, stage, ahead); });
    case CodeLayout::Words:
      return with_one_of<4, 8, 2, 3>(
          stage.bits, [&](auto bits) VLM_LAMBDA { stage_words<bits>(part, flip, stage, ahead); });
    case CodeLayout::SwappedPairs: return stage_swapped_pairs(part, stage, ahead);
    case CodeLayout::Awq: return stage_awq(part, strip.row % 8, stage, ahead);
  }
}

}  // namespace

void stage_fields(const Strip& strip, Index first, Stage& stage, Ahead& ahead) {
  const WeightMatrix& matrix = *strip.matrix;
  const Index shared_cols = columns_per_scale(matrix);
  stage.type = matrix.is_split() ? matrix.split.type : CodeType::E4M3;
  stage.bits = matrix.is_split() ? matrix.split.bits : 8;
  stage.group_size = shared_cols == 16 ? 16 : 32;
  stage.levels = &matrix.split.levels;
  stage_layout(strip, first, stage, ahead);

  // Flipping has left codes of 8 bits this far from their values.
  const int excess = stage.bits < 8 ? 0 : kInt8Bias - (stage.type == CodeType::Unsigned ? 128 : 0);
  const Index groups = stage.cols / 16 >> (stage.group_size / 32);
  if (matrix.is_split() && shared_cols > 1) {
    return read_scales(strip, first, shared_cols, groups, static_cast<float>(excess),
                       stage.scales.data(), stage.offsets.data());
  }
  for (Index group = 0; group < groups; ++group) {
    store(&stage.scales[group * kLanes], splat(1));
    store(&stage.offsets[group * kLanes], splat(static_cast<float>(-excess)));
  }
  if (!matrix.is_split())
    apply_row_factors(strip, groups, stage.scales.data(), stage.offsets.data());
}

}  // namespace vlm::kernels::VLM_ISA
