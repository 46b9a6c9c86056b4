#pragma once

// Part of a strip, decoded as far as codes in bytes and their scales. Kernels that read a Stage
// serve every quantized format, so a format's decoder is compiled once for each ISA.

#include <type_traits>

#include "kernels/formats/blocks.h"

namespace vlm::kernels {

/// Up to kLongestStep columns. It holds no vectors, so that an ISA can take it from its base.
struct Stage {
  static constexpr Index kMostGroups = kLongestStep / 16;

  alignas(kCacheLine) std::array<std::uint32_t, kLongestStep / 4 * kMostLanes> words;
  std::array<float, kMostGroups * kMostLanes> scales;
  std::array<float, kMostGroups * kMostLanes> offsets;
  Index cols;
  CodeType type;  ///< Integers are as in Codes, whichever their type.
  int bits;
  int group_size;  ///< 16 or 32.
  const Levels* levels;
};

inline constexpr Index kMostScales = 32;

namespace VLM_BASE_ISA {

/// Each stages a strip from its column `first`, and prefetches as many bytes as it reads.
void stage_blocks(const Strip& strip, Index first, Stage& stage, Ahead& ahead);
void stage_fields(const Strip& strip, Index first, Stage& stage, Ahead& ahead);

/// Writes a vector of scales and one of offsets for each of `count` columns, which are `step` apart
/// from the strip's column `first`. Codes are taken to be `excess` too large. Several columns, up
/// to kMostScales, are for a matrix whose columns share scales, and a step of at most a group.
void read_scales(const Strip& strip, Index first, Index step, Index count, float excess,
                 float* scales, float* offsets);

/// Multiplies `count` vectors of each by the matrix's row factors, if it has any.
void apply_row_factors(const Strip& strip, Index count, float* scales, float* offsets);

/// Writes a vector for each column of a strip of any format.
void to_columns(const Strip& strip, float* columns);

}  // namespace VLM_BASE_ISA

namespace VLM_ISA {

/// Where columns_per_scale() is 1, this leaves the scales out.
VLM_INLINE void fill_stage(const Strip& strip, Index first, Stage& stage, Ahead& ahead) {
  stage.cols = min(kLongestStep, strip.cols - first);
  if (has_blocks(*strip.matrix)) {
    VLM_BASE_ISA::stage_blocks(strip, first, stage, ahead);
  } else {
    VLM_BASE_ISA::stage_fields(strip, first, stage, ahead);
  }
}

/// For a caller that does its own prefetching.
VLM_INLINE void fill_stage(const Strip& strip, Index first, Stage& stage) {
  Ahead in_cache{reinterpret_cast<const std::byte*>(&stage)};
  fill_stage(strip, first, stage, in_cache);
}

/// Consecutive weights of each row that are worth scale * levels->values[code].
template <int Size>
struct LevelCodes {
  static constexpr int kSize = Size;

  std::array<U32, Size / 4> words;
  F32 scale;
  const Levels* levels;

  VLM_INLINE F32 value(int index) const {
    const U32 codes = words[index / 4] >> index % 4 * 8 & 0xF;
    return as<F32>(look_up_words<16>(levels->values.data(), codes)) * scale;
  }
};

/// Consecutive weights of each row that are worth scale * their E4M3 values.
struct E4M3Codes {
  static constexpr int kSize = 32;

  std::array<U32, kSize / 4> words;
  F32 scale;

  /// The value over kE4M3Factor, unscaled. A word's four share most of the work.
  VLM_INLINE F32 fraction(int index) const {
    using Halves = std::int16_t __attribute__((vector_size(kLanes * 4)));
    const U32 word = words[index / 4];
    const auto two =
        as<Halves>(as<U32>(as<Halves>(index % 2 == 0 ? word << 8 : word) >> 1) & 0xBF80BF80);
    const Halves apart = shuffle(two, two, [](int i) { return i % kLanes * 2 + i / kLanes; });
    return from_halves(as<U16>(index % 4 < 2 ? half_of<0>(apart) : half_of<1>(apart)));
  }
  VLM_INLINE F32 value(int index) const { return fraction(index) * (scale * kE4M3Factor); }
};

/// Takes from these what its type needs.
template <class Group>
VLM_INLINE Group read_group(const void* words, const float* scale, const float* offset,
                            const Levels* levels) {
  Group group;
  unroll<Group::kSize / 4>(
      [&](auto i) VLM_LAMBDA { group.words[i] = load<U32>(static_cast<const U32*>(words) + i); });
  group.scale = load(scale);
  if constexpr (requires { group.offset; }) group.offset = load(offset);
  if constexpr (requires { group.levels; }) group.levels = levels;
  return group;
}

template <class Group>
VLM_INLINE Group read_group(const Stage& stage, Index index) {
  return read_group<Group>(&stage.words[index * Group::kSize / 4 * kLanes],
                           &stage.scales[index * kLanes], &stage.offsets[index * kLanes],
                           stage.levels);
}

/// Calls body(std::type_identity<Group>) with the type of a stage's groups, which are Codes.
VLM_INLINE void with_codes_type(const Stage& stage, const auto& body) {
  with_one_of<32, 16>(stage.group_size, [&](auto size) VLM_LAMBDA {
#if defined(VLM_HAS_PAIR_SUMS)  // Elsewhere, narrow codes multiply no faster.
    if (stage.bits <= 6) return body(std::type_identity<Codes<6, size>>{});
#endif
    body(std::type_identity<Codes<8, size>>{});
  });
}

/// The same for a stage of any kind.
VLM_INLINE void with_group_type(const Stage& stage, const auto& body) {
  if (stage.type == CodeType::E4M3) return body(std::type_identity<E4M3Codes>{});
  if (stage.type != CodeType::Level) return with_codes_type(stage, body);
  with_one_of<32, 16>(stage.group_size,
                      [&](auto size) VLM_LAMBDA { body(std::type_identity<LevelCodes<size>>{}); });
}

/// Calls sink(first, group) for each group of a stage, where `first` is its column.
template <class Group>
VLM_INLINE void for_each_group(const Stage& stage, const auto& sink) {
  const Index groups = stage.cols / Group::kSize;
  for (Index index = 0; index < groups; ++index) {
    sink(index * Group::kSize, read_group<Group>(stage, index));
  }
}

}  // namespace VLM_ISA
}  // namespace vlm::kernels
