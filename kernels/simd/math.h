#pragma once

#include <numbers>

#include "kernels/simd/simd.h"

namespace vlm::kernels::VLM_ISA {

/// Minimax fits of (2^f - 1) / f for |f| <= 1/2, lowest power first.
/// The first is as good as f32, and the second, at 1e-4, better than bf16.
inline constexpr std::array kExp2Precise{0.693147182F,   0.240226477F,  0.0555033237F,
                                         0.00961843692F, 0.0013398875F, 0.00015353362F};
inline constexpr std::array kExp2Rough{0.693282902F, 0.242210969F, 0.0550089292F};

/// 2^x. It is exactly zero for a very negative x.
template <const auto& Fit = kExp2Precise>
VLM_INLINE F32 exp2(F32 x) {
  const auto near_zero = [](F32 f) VLM_LAMBDA {
    F32 sum = splat(Fit.back());
    unroll<Fit.size() - 1>([&](auto i) VLM_LAMBDA {
      constexpr float kCoefficient = Fit[Fit.size() - 2 - decltype(i)::value];
      sum = fma(sum, f, splat(kCoefficient));
    });
    return fma(sum, f, splat(1));
  };
#if VLM_LANES == 16
  const F32 fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  return _mm512_scalef_ps(near_zero(fraction), x - fraction);
#else
  // The exponent field is built from the sum's low bits: -127 gives zero and 128 infinity.
  constexpr float kBiasedRounder = kRounder + 127;
  const F32 clamped = min(splat(128), max(splat(-127), x));
  const F32 rounded = clamped + kBiasedRounder;
  return near_zero(clamped - (rounded - kBiasedRounder)) * as<F32>(as<U32>(rounded) << 23);
#endif
}

/// x * sigmoid(slope * x)
VLM_INLINE F32 silu(F32 x, float slope = 1) {
  return x / (1.0F + exp2(x * (slope * -std::numbers::log2e_v<float>)));
}

/// The tanh form, through (1 + tanh u) / 2 = 1 / (1 + e^-2u) with u = sqrt(2/pi) (x + 0.044715
/// x^3).
VLM_INLINE F32 gelu(F32 x) {
  constexpr float kLinear = -2 * 0.7978845608F * std::numbers::log2e_v<float>;
  return x / (1.0F + exp2(x * fma(x * x, splat(kLinear * 0.044715F), splat(kLinear))));
}

/// The steps of a Walsh-Hadamard transform that pair whole vectors. It is not normalized.
template <std::size_t Count, class Vector>
VLM_INLINE void hadamard_across(std::array<Vector, Count>& x) {
  unroll<std::bit_width(Count) - 1>([&](auto step) VLM_LAMBDA {
    unroll<Count / 2>([&](auto pair) VLM_LAMBDA {
      constexpr int kDistance = 1 << decltype(step)::value;
      const int first = pair / kDistance * 2 * kDistance + pair % kDistance;
      const Vector a = x[first];
      const Vector b = x[first + kDistance];
      x[first] = a + b;
      x[first + kDistance] = a - b;
    });
  });
}

/// The steps that pair lanes, within runs of `size` lanes.
VLM_INLINE F32 hadamard_within(F32 x, Index size = kLanes) {
  unroll<std::bit_width(unsigned{kLanes}) - 1>([&](auto step) VLM_LAMBDA {
    constexpr int kDistance = 1 << decltype(step)::value;
    const F32 signs = (lane_numbers() & kDistance) == 0 ? splat(1) : splat(-1);
    if (kDistance < size) x = fma(x, signs, swap_lanes<kDistance>(x));
  });
  return x;
}

}  // namespace vlm::kernels::VLM_ISA
