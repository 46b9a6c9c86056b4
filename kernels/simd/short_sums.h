#pragma once

// AVX2 has no int8 dot product, and widening its 16-bit sums costs as much as making them. So a run
// of words is added up in 16 bits first, which is 20% faster on Zen 5. Each such sum has eight
// products: the same two bytes of each word. By Cauchy-Schwarz it cannot overflow while both
// operands' eight codes have a norm of at most 181, and that is about what Gaussian codes reach.

#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {

inline constexpr int kShortRun = 4;  ///< In words.
/// The norm allowed before rounding, which can add sqrt(8) / 2.
inline constexpr float kLargestShortNorm = 179.5;

/// The products of a run of words of weights with those of activations(word).
VLM_INLINE I32 dot_short_run(const std::array<U32, kShortRun>& weights, const auto& activations) {
  PairSums sums;
  unroll<kShortRun>([&](auto word) VLM_LAMBDA {
    const auto w = as<__m256i>(weights[word]);
    const __m256i a = _mm256_sign_epi8(as<__m256i>(activations(word)), w);
    const PairSums pairs = multiply_pairs(as<U32>(_mm256_abs_epi8(w)), as<U32>(a));
    sums = word == 0 ? pairs : sums + pairs;
    pin(sums);
  });
  return add_pairs(sums);
}

/// By how much a row must shrink to keep that bound, once it is multiplied by `factor`.
VLM_INLINE float row_excess(const F32* row, Index size, F32 factor) {
  F32 squares = splat(kLargestShortNorm * kLargestShortNorm);
  for (Index v = 0; v < size / kLanes; v += 2) {
    const F32 first = row[v] * factor;
    const F32 second = row[v + 1] * factor;
    F32 sums = fma(first, first, second * second);
    sums += swap_lanes<1>(sums);
    squares = max(squares, sums + swap_lanes<4>(sums));
  }
  return __builtin_sqrtf(max_of_lanes(squares)) / kLargestShortNorm;
}

/// The same for a row in each lane.
VLM_INLINE F32 strip_excess(const float* columns, Index size, F32 factor) {
  F32 squares = splat(kLargestShortNorm * kLargestShortNorm);
  for (Index first = 0; first < size; first += Index{4} * kShortRun) {
    std::array<F32, 2> sums{};
    unroll<4 * kShortRun>([&](auto i) VLM_LAMBDA {
      const F32 x = load(columns + (first + i) * kLanes) * factor;
      sums[i / 2 % 2] = fma(x, x, sums[i / 2 % 2]);
    });
    squares = max(squares, max(sums[0], sums[1]));
  }
  return _mm256_sqrt_ps(squares) / kLargestShortNorm;
}

}  // namespace vlm::kernels::VLM_ISA
