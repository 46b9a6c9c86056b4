#pragma once

// The functions that turn a projection into a gate.

#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {

VLM_INLINE F32 exp(F32 x) { return exp2(x * std::numbers::log2e_v<float>); }
VLM_INLINE F32 sigmoid(F32 x) { return 1.0F / (1.0F + exp(-x)); }

/// log(1 + e^x), as max(x, 0) + 2 atanh(s) with s = y / (2 + y) and y = e^-|x|. As s is at most a
/// third, eight terms of the series are as good as f32.
VLM_INLINE F32 softplus(F32 x) {
  const F32 y = exp(min(x, -x));
  const F32 s = y / (2.0F + y);
  F32 series{};
  unroll<8>([&](auto i) VLM_LAMBDA {
    constexpr float kCoefficient = 2.0F / (15 - 2 * decltype(i)::value);
    series = fma(series, s * s, splat(kCoefficient));
  });
  return fma(series, s, max(F32{}, x));
}

}  // namespace vlm::kernels::VLM_ISA
