#include "kernels/matmul/matmul.h"

#include <algorithm>
#include <utility>

#include "kernels/matmul/schedules.h"

namespace vlm::kernels {

Linear::Linear(const WeightMatrix& weights, std::vector<float> bias)
    : weights_(weights), bias_(std::move(bias)) {}

Linear::Linear(Compute& compute, const WeightMatrix& weights, std::vector<float> bias,
               Arithmetic arithmetic)
    : weights_(weights),
      bias_(std::move(bias)),
      packed_for_(compute.precision() == Precision::Exact ? Arithmetic::F32 : arithmetic),
      panels_(pack_panels(compute, weights, *packed_for_)) {
  release_pages(weights);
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

WeightKinds weight_kinds(std::span<const Product> products) {
  WeightKinds kinds;
  for (const Product& product : products) {
    for (const Linear* linear : {&product.linear, product.gate}) {
      if (linear == nullptr) continue;
      (is_quantized(linear->weights().format) ? kinds.quantized : kinds.unquantized) = true;
    }
  }
  return kinds;
}

void multiply(Compute& compute, ConstRows input, std::initializer_list<Product> products,
              RowMode mode) {
  if (input.rows == 0) return;
  const WeightKinds kinds = weight_kinds(products);
  const bool exact = compute.precision() == Precision::Exact;
  if (const auto packed_for = products.begin()->linear.packed_for()) {
    multiply_by_panels(compute, input, products, *packed_for);
  } else if (mode == RowMode::Few && !(exact && kinds.quantized)) {
    multiply_streamed(compute, input, products);
  } else {
    const Arithmetic fast = kinds.unquantized ? Arithmetic::Bf16 : Arithmetic::Int8;
    multiply_by_panels(compute, input, products, exact ? Arithmetic::F32 : fast);
  }
}

}  // namespace vlm::kernels
