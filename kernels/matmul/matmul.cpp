#include "kernels/matmul/matmul.h"

#include <algorithm>
#include <utility>

#include "base/mapped_file.h"
#include "kernels/matmul/schedules.h"

namespace vlm::kernels {

Linear::Linear(const WeightMatrix& weights, std::vector<float> bias)
    : weights_(weights), bias_(std::move(bias)) {}

Linear::Linear(Compute& compute, const WeightMatrix& weights, std::vector<float> bias,
               Arithmetic arithmetic)
    : weights_(weights),
      bias_(std::move(bias)),
      packed_for_(compute.precision() == Precision::Exact ? Arithmetic::F32 : arithmetic) {
  populate(compute);
  panels_ = pack_panels(compute, weights, *packed_for_);
  release_pages(weights);
}

void Linear::populate(Compute& compute) const {
  if (populated_ || !weights_.mapped) return;
  constexpr Index kPieceBytes = 2 << 20;
  compute.parallel_for(
      "populate", ceil_div(weights_.bytes(), kPieceBytes), [&](Index piece, int /*worker*/) {
        const Index end = std::min((piece + 1) * kPieceBytes, weights_.bytes());
        populate_mapped_pages({weights_.data + piece * kPieceBytes, weights_.data + end});
      });
  populated_ = true;
}

Epilogue Product::epilogue(Index row, Index rows, Index col, Index cols,
                           const float* gate_sums) const {
  return {.output = output.slice_rows(row, rows).slice_cols(col, std::min(cols, output.cols - col)),
          .bias = linear.bias(col),
          .activation = activation,
          .gate = gate != nullptr ? gate_sums : nullptr,
          .gate_bias = gate != nullptr ? gate->bias(col) : nullptr,
          .accumulate = accumulate};
}

WeightSummary summarize(std::span<const Product> products) {
  WeightSummary summary;
  for (const Product& product : products) {
    for (const Linear* linear : {&product.linear, product.gate}) {
      if (linear == nullptr) continue;
      const WeightMatrix& weights = linear->weights();
      (is_quantized(weights.format) ? summary.any_quantized : summary.any_unquantized) = true;
      summary.count += weights.rows * weights.cols;
      summary.bytes += weights.bytes();
    }
  }
  return summary;
}

void multiply(Compute& compute, ConstRows input, std::initializer_list<Product> products,
              RowMode mode) {
  if (input.rows == 0) return;
  const WeightSummary weights = summarize(products);
  const bool exact = compute.precision() == Precision::Exact;
  const std::optional<Arithmetic> packed_for = products.begin()->linear.packed_for();
  const bool streamed = !packed_for && mode == RowMode::Few && !(exact && weights.any_quantized);
  const Arithmetic unquantized = streamed ? Arithmetic::F32 : Arithmetic::Bf16;
  const Arithmetic fast = weights.any_unquantized ? unquantized : Arithmetic::Int8;
  const Arithmetic arithmetic = packed_for.value_or(exact ? Arithmetic::F32 : fast);
  compute.tally().add(arithmetic, input.rows * weights.count, packed_for ? 0 : weights.bytes);
  for (const Product& product : products) {
    product.linear.populate(compute);
    if (product.gate != nullptr) product.gate->populate(compute);
  }
  if (streamed) {
    multiply_streamed(compute, input, products);
  } else {
    multiply_by_panels(compute, input, products, arithmetic);
  }
}

}  // namespace vlm::kernels
