#pragma once

#include "base/matrix.h"

namespace vlm::kernels {

/// Each works on one row of `size` values. The output may be the input.
struct ElementwiseKernels {
  void (*rms_norm)(const float* x, Index size, const float* gain, float epsilon, float* output);
  void (*layer_norm)(const float* x, Index size, const float* gain, const float* bias,
                     float epsilon, float* output);
  /// Turns x[i] with x[i + size / 2]. `turns` has size / 2 cosines, then as many sines.
  void (*turn_halves)(float* x, Index size, const float* turns);
  /// Turns x[2i] with x[2i + 1]. `turns` has the cosine and then the sine of each pair.
  void (*turn_neighbours)(float* x, Index size, const float* turns);
  /// output = a + factor * b
  void (*add_scaled)(const float* a, float factor, const float* b, Index size, float* output);
  /// output = factor * x
  void (*scale)(const float* x, float factor, Index size, float* output);
  /// What layer_norm multiplies the centred row by.
  float (*layer_norm_factor)(const float* x, Index size, float epsilon);
  /// output = x * sigmoid(gates)
  void (*gate)(const float* x, const float* gates, Index size, float* output);
  float (*dot)(const float* a, const float* b, Index size);
  /// Sums the rows of `x`, each column by the softmax of that column of logits + biases.
  void (*softmax_pool)(ConstRows x, ConstRows logits, const float* biases, float* output);
};

}  // namespace vlm::kernels
