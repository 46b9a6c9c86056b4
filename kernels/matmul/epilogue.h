#pragma once

#include "kernels/matmul/kernels.h"
#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {

/// x times the normal distribution's CDF, whose tail is Abramowitz and Stegun's 7.1.26.
VLM_INLINE F32 erf_gelu(F32 x) {
  constexpr std::array kFit{0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F};
  const F32 t = 1.0F / fma(as<F32>(magnitude_bits(x)),
                           splat(0.3275911F / std::numbers::sqrt2_v<float>), splat(1));
  F32 sum{};
  unroll<kFit.size()>([&](auto i) VLM_LAMBDA { sum = (sum + kFit[kFit.size() - 1 - i]) * t; });
  const F32 tail = sum * exp2(fma(x * x, splat(-std::numbers::log2e_v<float> / 2), splat(-1)));
  return x * (x > 0 ? 1.0F - tail : tail);
}

VLM_INLINE F32 gated(F32 x, F32 gate, const Gating& gating) {
  const F32 limit = splat(gating.limit);
  return (min(limit, max(-limit, x)) + gating.shift) * silu(min(limit, gate), gating.slope);
}

/// Finishes `count` rows from `first`. Their sums start at `sums`, `Vectors` vectors a row.
template <int Vectors>
void finish_rows(const float* sums, Index first, Index count, const Epilogue& epilogue) {
  constexpr Index kWidth = Index{Vectors} * kLanes;
  const Epilogue e = epilogue;  // A copy cannot alias the output, so it stays in registers.
  const auto finish = [&](Index col, auto vectors, auto lanes) VLM_LAMBDA {
    std::array<F32, vectors> x;
    const auto for_each = [&](const auto& body) VLM_LAMBDA {
      unroll<vectors>([&](auto v) VLM_LAMBDA { body(x[v], col + v * kLanes); });
    };
    const auto bias = [&](const float* biases, Index at) VLM_LAMBDA {
      return biases != nullptr ? load_first(biases + at, lanes) : F32{};
    };
    for (Index row = first; row < first + count; ++row) {
      float* output = e.output.data + row * e.output.stride;
      const float* row_sums = sums + (row - first) * kWidth;
      for_each([&](F32& y, Index at) VLM_LAMBDA { y = load(row_sums + at) + bias(e.bias, at); });
      if (e.activation == Activation::Gelu) for_each([](F32& y, Index) VLM_LAMBDA { y = gelu(y); });
      if (e.activation == Activation::ErfGelu)
        for_each([](F32& y, Index) VLM_LAMBDA { y = erf_gelu(y); });
      if (e.gate != nullptr) {
        for_each([&](F32& y, Index at) VLM_LAMBDA {
          const F32 gate = load(e.gate + row * kWidth + at) + bias(e.gate_bias, at);
          y = gated(y, gate, e.gating);
        });
      }
      if (e.accumulate)
        for_each([&](F32& y, Index at) VLM_LAMBDA { y += load_first(output + at, lanes); });
      for_each([&](F32& y, Index at) VLM_LAMBDA { store_first(output + at, y, lanes); });
    }
  };
  if (e.output.cols == kWidth) return finish(0, Constant<Vectors>{}, Whole{});
  for_each_vector(e.output.cols,
                  [&](Index col, auto lanes) VLM_LAMBDA { finish(col, Constant<1>{}, lanes); });
}

}  // namespace vlm::kernels::VLM_ISA
