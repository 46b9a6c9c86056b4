#pragma once

#include "base/integers.h"

namespace vlm::kernels {

/// One hyper-connection, after its projection. Its weights, and their biases, are one for each
/// stream to read it by, one for each to write it by, and a matrix with a row for each source.
struct StreamMixing {
  Index streams, width;
  const float* bias;
  const float* scales;  ///< Of the three kinds of weight.
  float norm_epsilon, epsilon;
  Index sinkhorn_iterations;
};

/// The most streams. Models have four.
inline constexpr Index kMostStreams = 8;

/// Each works on one row, whose streams lie end to end.
struct HyperConnectionKernels {
  /// Turns the projection of the streams into weights, in place, and sums the streams by them.
  void (*read)(const StreamMixing& mixing, const float* streams, float* weights, float* input);
  /// Mixes the streams, and adds a sublayer's result to each.
  void (*write)(const StreamMixing& mixing, const float* weights, const float* result,
                float* streams);
};

}  // namespace vlm::kernels
