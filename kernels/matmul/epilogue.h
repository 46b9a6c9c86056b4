#pragma once

#include "kernels/matmul/kernels.h"
#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {

/// Finishes `count` rows from `first`. Their sums start at `sums`, `Width` floats a row.
template <Index Width>
void finish_rows(const float* sums, Index first, Index count, const Epilogue& epilogue) {
  const Epilogue e = epilogue;  // A copy cannot alias the output, so it stays in registers.
  const float* gate = e.gate != nullptr ? e.gate + first * Width : nullptr;
  for_each_vector(e.output.cols, [&](Index col, auto lanes) VLM_LAMBDA {
    const F32 bias = e.bias != nullptr ? load_first(e.bias + col, lanes) : F32{};
    const F32 gate_bias = e.gate_bias != nullptr ? load_first(e.gate_bias + col, lanes) : F32{};
    float* output = e.output.data + first * e.output.stride + col;
    for (Index row = 0; row < count; ++row, output += e.output.stride) {
      F32 x = load(sums + row * Width + col) + bias;
      if (e.activation == Activation::Gelu) x = gelu(x);
      if (gate != nullptr) x *= silu(load(gate + row * Width + col) + gate_bias);
      if (e.accumulate) x += load_first(output, lanes);
      store_first(output, x, lanes);
    }
  });
}

}  // namespace vlm::kernels::VLM_ISA
