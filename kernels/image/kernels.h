#pragma once

#include <cstdint>

#include "base/integers.h"
#include "base/matrix.h"

namespace vlm::kernels {

/// A filter's weights are fixed-point numbers with this many bits after the point. That leaves 8
/// for a sample, and 2 for sums that overshoot on either side.
inline constexpr int kTapWeightBits = 22;

/// The consecutive input rows that make one output row.
struct Taps {
  Index first;
  Index count;
  const std::int32_t* weights;
};

/// The input and output may not overlap.
struct ImageKernels {
  /// Output row i is the weighted sum of the rows of taps[i], rounded half up and clamped.
  void (*blend_rows)(MatrixView<const std::uint8_t> input, const Taps* taps,
                     MatrixView<std::uint8_t> output);
  void (*transpose)(MatrixView<const std::uint8_t> input, MatrixView<std::uint8_t> output);
};

}  // namespace vlm::kernels
