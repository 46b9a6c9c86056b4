#pragma once

// Matrices whose codes, scales and zero points lie in separate tensors. Row o has, in column i,
//
//   (value of the code - zero - zeros(o, group)) * scales(o, group) * factor + biases(o, group)
//
// where the group is i / group_cols. Nothing here is owned, and nothing needs alignment.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/integers.h"

namespace vlm::kernels {

/// Where a matrix's codes lie. A stream is little-endian: its first field is in the lowest bits,
/// and fields cross the ends of bytes and words.
enum class CodeLayout : std::uint8_t {
  Rows,          ///< Each row is a stream of 2, 3, 4, 5, 6 or 8 bits a code.
  SwappedPairs,  ///< bitsandbytes: the matrix is one run of nibbles, the high one of a byte first.
  Words,  ///< GPTQ: streams of 2, 3, 4 or 8 bits, stored as word 0 of every row, then word 1.
  Awq,    ///< Each column is a stream of nibbles. A word holds rows 0, 2, 4, 6, 1, 3, 5, 7.
};

/// Which nibble of its column's stream a row has in CodeLayout::Awq.
template <class Row>
[[gnu::always_inline]] constexpr Row awq_field(Row row) {
  return row >> 3 << 3 | (row >> 1 & 3) | (row & 1) << 2;
}

enum class CodeType : std::uint8_t {
  Unsigned,
  Signed,  ///< 8 bits, in Rows.
  E4M3,    ///< 8 bits, in Rows, with no zero points or biases.
  Level,   ///< 4 bits that choose one of `levels`, with no zero points or biases.
};

enum class EntryType : std::uint8_t {
  F32,
  F16,
  BF16,
  E4M3,
  E8M0,
  I8,
  Nested,  ///< A byte, which SplitLayout::nested turns into a scale.
  // Zero points as wide as the codes, packed in 32-bit words. Strides count those words.
  FieldsOfRows,    ///< A stream runs over the rows of each group: GPTQ, compressed-tensors.
  FieldsOfGroups,  ///< A stream runs over the groups of each row: AWQ's gemv.
  AwqFields,       ///< FieldsOfRows in the order of CodeLayout::Awq.
};

constexpr bool is_packed(EntryType type) { return type >= EntryType::FieldsOfRows; }

/// The unit of a Grid's strides.
constexpr Index entry_bytes(EntryType type) {
  if (type == EntryType::F32 || is_packed(type)) return 4;
  return type == EntryType::F16 || type == EntryType::BF16 ? 2 : 1;
}

/// A number for each row and group: entry (row / block_rows) * row_stride + group * group_stride.
/// So one for the whole matrix has no strides.
struct Grid {
  std::span<const std::byte> bytes;  ///< Empty if the matrix has no such numbers.
  EntryType type = EntryType::F32;
  Index row_stride = 0;
  Index group_stride = 0;
  Index block_rows = 1;

  explicit operator bool() const { return !bytes.empty(); }
};

/// bitsandbytes' double quantization: entry j is worth values[byte] * scales[j / block] + offset.
struct NestedScales {
  static constexpr Index kValues = 256;

  const std::byte* values = nullptr;  ///< f32.
  const std::byte* scales = nullptr;  ///< f32.
  Index block = 256;                  ///< A power of two.
  float offset = 0;
};

/// The values of 4-bit codes.
struct Levels {
  constexpr Levels() = default;
  constexpr explicit Levels(const std::array<float, 16>& levels) : values(levels) {
    for (const float value : values) step = value > step ? value : -value > step ? -value : step;
    step /= kMiddle;
    for (std::size_t code = 0; code < values.size() && step > 0; ++code) {
      const auto steps = static_cast<int>(values[code] / step + (kMiddle + 0.5F));
      coarse[code] = static_cast<std::uint8_t>(steps / kCoarseSteps);
      fine[code] = static_cast<std::uint8_t>(steps % kCoarseSteps);
      any_fine |= fine[code] != 0;
    }
  }

  // Integer products take a value as (coarse * kCoarseSteps + fine - kMiddle) * step, which is
  // within a 3,000th of the largest. Coarse steps alone give every E2M1 value.
  static constexpr int kCoarseSteps = 64;
  static constexpr int kCoarseZero = 24;
  static constexpr int kMiddle = kCoarseZero * kCoarseSteps;

  std::array<float, 16> values{};  ///< Finite.
  std::array<std::uint8_t, 16> coarse{};
  std::array<std::uint8_t, 16> fine{};
  float step = 0;
  bool any_fine = false;
};

inline constexpr Levels kE2M1Levels{
    {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, -0.0F, -0.5F, -1, -1.5F, -2, -3, -4, -6}};

struct SplitLayout {
  CodeLayout layout = CodeLayout::Rows;
  CodeType type = CodeType::Unsigned;
  int bits = 0;
  /// The bytes from one row to the next in Rows, from a row's word to its next in Words, and from
  /// one column to the next in Awq. SwappedPairs has none.
  Index stride = 0;
  Levels levels;

  Index group_cols = 0;  ///< At least the matrix's width, if a row is one group.
  /// bitsandbytes: groups run on over the ends of rows, so a weight's scale is entry
  /// (o * cols + i) / group_cols, and the strides of `scales` are unused.
  bool groups_cross_rows = false;
  /// `desc_act`: an i32 for each column, which is its group. Null if they are in order. Only for
  /// Words, and for Rows that are whole words.
  const std::byte* column_groups = nullptr;

  Grid scales;
  NestedScales nested;
  float factor = 1;

  float zero = 0;
  Grid zeros;
  /// GPTQ v1 stores zero points less one. Its writers differ in whether that borrows from the next
  /// field: the first is added to each word, and the second to each field, modulo its range.
  std::uint32_t zero_word_addend = 0;
  std::uint32_t zero_field_addend = 0;
  Grid biases;
};

}  // namespace vlm::kernels
