#pragma once

// The sums behind norms.

#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {

/// The sum of term(x) over a row, in four chains to hide the latency of addition.
VLM_INLINE float sum_terms(const float* x, Index size, const auto& term) {
  std::array<F32, 4> sums{};
  const Index whole = size / (4 * kLanes) * (4 * kLanes);
  for (Index first = 0; first < whole; first += 4 * kLanes) {
    unroll<4>([&](auto i) VLM_LAMBDA { sums[i] += term(load(x + first + i * kLanes)); });
  }
  for_each_vector(size - whole, [&](Index first, auto lanes) VLM_LAMBDA {
    sums[0] += lane_numbers() < int{lanes} ? term(load_first(x + whole + first, lanes)) : F32{};
  });
  return sum_of_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/// The inverse of the RMS distance from `centre`. It is NaN if the squares overflow: zero, the
/// plain result, would hide that.
inline float inverse_spread(const float* x, Index size, float centre, float epsilon) {
  const float squares =
      sum_terms(x, size, [&](F32 value) VLM_LAMBDA { return (value - centre) * (value - centre); });
  return 1 / __builtin_sqrtf(squares / static_cast<float>(size) + epsilon) + squares * 0;
}

}  // namespace vlm::kernels::VLM_ISA
