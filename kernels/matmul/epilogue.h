#pragma once

#include "kernels/matmul/kernels.h"
#include "kernels/simd/math.h"

namespace vlm::kernels::VLM_ISA {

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
      if (e.gate != nullptr) {
        for_each([&](F32& y, Index at) VLM_LAMBDA {
          y *= silu(load(e.gate + row * kWidth + at) + bias(e.gate_bias, at));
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
