#pragma once

#include <cstddef>

#include "kernels/formats/weights.h"

namespace vlm::kernels {

/// The weights that a format's decoder takes at a time: a block, or 32 floats.
constexpr Index step_weights(WeightFormat format) {
  return is_quantized(format) ? info(format).block_weights : 32;
}

/// A multiple of every format's step.
inline constexpr Index kLongestStep = 256;

/// Whole steps of as many weight rows as a vector has lanes.
struct Strip {
  WeightFormat format;
  const std::byte* data;
  Index stride;  ///< In bytes.
  Index cols;
};

/// The strip of `lanes` rows by `cols` weights at (`row`, `col`). Where that overhangs the matrix,
/// it is a copy in `edge` padded with zeros, so that kernels have no edges to handle.
Strip read_strip(const WeightMatrix& matrix, Index lanes, Index row, Index col, Index cols,
                 std::byte* edge);

/// The room that `edge` needs, for any format.
constexpr Index edge_bytes(Index lanes, Index cols) {
  return lanes * stored_bytes(WeightFormat::F32, round_up(cols, kLongestStep));
}

}  // namespace vlm::kernels
