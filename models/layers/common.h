#pragma once

// Kernels' operations, in terms of layers' weights.

#include <array>
#include <utility>

#include "base/matrix.h"
#include "kernels/attention/pages.h"
#include "kernels/compute.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/weights.h"

namespace vlm::models {

/// The output may be the input.
void normalize(kernels::Compute& compute, const RmsNormWeights& norm, ConstRows input, Rows output);
void normalize(kernels::Compute& compute, const LayerNormWeights& norm, ConstRows input,
               Rows output);

inline kernels::Linear in_place(const LinearWeights& weights) {
  return {weights.matrix, weights.bias};
}

inline kernels::Linear packed(kernels::Compute& compute, const LinearWeights& weights,
                              kernels::Arithmetic arithmetic) {
  return {compute, weights.matrix, weights.bias, arithmetic};
}

/// For the small products that gate, mix or choose. They are f32, except that few rows stream
/// quantized weights as ever: activations in blocks of 32 lose no more than those weights did, and
/// unpacking them for one row would cost more than the product.
inline kernels::Precision deciding_precision(kernels::RowMode mode) {
  return mode == kernels::RowMode::Few ? kernels::Precision::Fast : kernels::Precision::Exact;
}

/// Shapes `buffer` as blocks of columns of the given widths. Each starts on a cache line.
template <class... Widths>
std::array<Rows, sizeof...(Widths)> side_by_side(RowBuffer& buffer, Index rows, Widths... widths) {
  constexpr Index kLine = kCacheLine / sizeof(float);
  const Rows all = buffer.shape(rows, (round_up(widths, kLine) + ...));
  Index col = 0;
  return {all.slice_cols(std::exchange(col, col + round_up(widths, kLine)), widths)...};
}

/// Pages for attention within one view. Scores use `scores`, or the nearest that the ISA and the
/// precision allow, and values use bf16 likewise.
kernels::KeyValuePages view_pages(const kernels::Compute& compute, Index heads, Index head_size,
                                  kernels::Arithmetic scores);

}  // namespace vlm::models
