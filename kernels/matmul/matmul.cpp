#include "kernels/matmul/matmul.h"

#include <algorithm>
#include <utility>

#include "base/mapped_file.h"
#include "kernels/matmul/schedules.h"

namespace vlm::kernels {
namespace {

Demand demand_of(std::span<const Product> products) {
  Demand demand;
  for (const Product& product : products) {
    demand.most_rows = std::max(demand.most_rows, product.output.rows);
    for (const Linear* linear : {&product.linear, product.gate}) {
      if (linear == nullptr) continue;
      const WeightMatrix& weights = linear->weights();
      (is_quantized(weights.format) ? demand.any_quantized : demand.any_unquantized) = true;
      demand.multiply_adds += product.output.rows * weights.rows * weights.cols;
      demand.weight_bytes += weights.bytes();
    }
  }
  return demand;
}

struct Method {
  bool streamed;
  bool packed;
  Arithmetic arithmetic;

  bool operator==(const Method&) const = default;
};

Method method_of(const Product& product, RowMode mode, bool exact) {
  if (const auto packed_for = product.linear.packed_for()) return {false, true, *packed_for};
  const Demand demand = demand_of({&product, 1});
  const bool streamed = mode == RowMode::Few && !(exact && demand.any_quantized);
  const Arithmetic unquantized = streamed ? Arithmetic::F32 : Arithmetic::Bf16;
  const bool floats = demand.any_unquantized || (product.sensitive && !streamed);
  const Arithmetic fast = floats ? unquantized : Arithmetic::Int8;
  return {streamed, false, exact ? Arithmetic::F32 : fast};
}

void multiply_alike(Compute& compute, const ProductInput& input, std::span<const Product> products,
                    Method method) {
  const Demand demand = demand_of(products);
  if (demand.most_rows == 0) return;
  compute.tally().add(method.arithmetic, demand.multiply_adds,
                      method.packed ? 0 : demand.weight_bytes);
  for (const Product& product : products) {
    product.linear.populate(compute);
    if (product.gate != nullptr) product.gate->populate(compute);
  }
  if (method.streamed) {
    multiply_streamed(compute, input, products, demand);
  } else {
    multiply_by_panels(compute, input, products, demand, method.arithmetic);
  }
}

}  // namespace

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
          .accumulate = accumulate,
          .limit = limit};
}

void multiply(Compute& compute, const ProductInput& input, std::span<const Product> products,
              RowMode mode, Precision precision) {
  const bool exact = precision == Precision::Exact || compute.precision() == Precision::Exact;
  while (!products.empty()) {
    const Method method = method_of(products.front(), mode, exact);
    const auto end = std::ranges::find_if(
        products, [&](const Product& next) { return method_of(next, mode, exact) != method; });
    multiply_alike(compute, input, {products.begin(), end}, method);
    products = {end, products.end()};
  }
}

}  // namespace vlm::kernels
