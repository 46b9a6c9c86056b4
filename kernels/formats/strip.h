#pragma once

#include <cstddef>

#include "kernels/formats/weights.h"

namespace vlm::kernels {

/// The weights that a format's decoder takes at a time: a block, or else 32.
constexpr Index step_weights(WeightFormat format) {
  return format != WeightFormat::Split && info(format).block_weights > 1
             ? info(format).block_weights
             : 32;
}

/// Whether an ISA may load a format's blocks two at a time, and so read one past a strip's last.
constexpr bool may_be_read_in_pairs(WeightFormat format) {
  return format == WeightFormat::Q4_0 || format == WeightFormat::IQ4_NL;
}

/// A multiple of every format's step.
inline constexpr Index kLongestStep = 256;

inline constexpr Index kMostLanes = 16;

/// Whether neighbouring rows lie together in memory, and neighbouring columns far apart.
constexpr bool lies_by_columns(const WeightMatrix& matrix) {
  return matrix.split.layout == CodeLayout::Words || matrix.split.layout == CodeLayout::Awq;
}

/// Whether its scales lie in blocks with their codes.
constexpr bool has_blocks(const WeightMatrix& matrix) {
  return matrix.format != WeightFormat::Split && info(matrix.format).block_weights > 1;
}

constexpr bool has_e4m3_codes(const WeightMatrix& matrix) {
  return matrix.format == WeightFormat::F8_E4M3 || matrix.split.type == CodeType::E4M3;
}

constexpr bool has_integer_codes(const WeightMatrix& matrix) {
  return is_quantized(matrix.format) && !has_e4m3_codes(matrix) &&
         matrix.split.type != CodeType::Level;
}

/// How many neighbouring columns always share a scale, for kernels' purposes: 32, 16, or else 1.
/// Where it is 1, weights can only be decoded to floats, and slowly.
Index columns_per_scale(const WeightMatrix& matrix);

/// Whole steps of as many weight rows as a vector has lanes.
struct Strip {
  const WeightMatrix* matrix;
  Index row;
  Index col;
  Index cols;
  const std::byte* data;
  Index stride;      ///< In bytes: between rows, or as in SplitLayout.
  Index part_bytes;  ///< How far `data` moves for each kLongestStep columns.
};

/// The strip of `lanes` rows by `cols` weights at (`row`, `col`). Where that overhangs the matrix,
/// its codes are a padded copy in `edge`, so that kernels have no edges to handle. Whatever lies
/// past the last row or column decodes to finite values.
Strip read_strip(const WeightMatrix& matrix, Index lanes, Index row, Index col, Index cols,
                 std::byte* edge);

/// The room that `edge` needs, for any format.
constexpr Index edge_bytes(Index lanes, Index cols) {
  return lanes * stored_bytes(WeightFormat::F32, round_up(cols, kLongestStep)) + kCacheLine;
}

/// Where prefetches go next. They walk through runs of bytes that start `stride` apart.
struct Ahead {
  const std::byte* next;
  Index left_in_run;
  Index run_bytes;
  Index stride;
};

}  // namespace vlm::kernels
