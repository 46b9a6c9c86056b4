#include "kernels/matmul/matmul.h"

#include <algorithm>
#include <utility>

#include "base/mapped_file.h"
#include "kernels/matmul/schedules.h"

namespace vlm::kernels {
namespace {

bool multiplies_floats(const WeightMatrix& weights) {
  return !is_quantized(weights.format) || has_e4m3_codes(weights);
}

Demand demand_of(std::span<const Product> products) {
  Demand demand;
  for (const Product& product : products) {
    demand.most_rows = std::max(demand.most_rows, product.output.rows);
    for (const Linear* linear : {&product.linear, product.gate}) {
      if (linear == nullptr) continue;
      const WeightMatrix& weights = linear->weights();
      (is_quantized(weights.format) ? demand.any_quantized : demand.any_unquantized) = true;
      (multiplies_floats(weights) ? demand.any_floats : demand.any_codes) = true;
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
  std::span<const std::int32_t> order;  ///< Of the inputs, if regrouped weights are to be read.

  bool operator==(const Method& other) const {
    return streamed == other.streamed && packed == other.packed && arithmetic == other.arithmetic &&
           std::ranges::equal(order, other.order);
  }
};

Method method_of(const Product& product, RowMode mode, bool exact) {
  if (const auto packed_for = product.linear.packed_for()) return {false, true, *packed_for};
  const Demand demand = demand_of({&product, 1});
  // A gate reads the same inputs as what it gates, so both or neither are read regrouped.
  const Linear& gate = product.gate != nullptr ? *product.gate : product.linear;
  std::span order = product.linear.order();
  if (&gate != &product.linear && !std::ranges::equal(order, gate.order())) order = {};
  const bool streamable = !order.empty() || (columns_per_scale(product.linear.weights()) > 1 &&
                                             columns_per_scale(gate.weights()) > 1);
  const bool streamed = mode == RowMode::Few && streamable && !(exact && demand.any_quantized);
  const Arithmetic few = demand.any_floats ? Arithmetic::F32 : Arithmetic::Int8;
  const Arithmetic many =
      demand.any_unquantized || product.sensitive ? Arithmetic::Bf16 : Arithmetic::Int8;
  return {streamed, false, exact ? Arithmetic::F32 : streamed ? few : many, order};
}

void populate(Compute& compute, WeightMatrix weights) {
  if (!weights.mapped) return;
  for_each_array(weights, [&](const std::byte*& array, Index bytes) {
    constexpr Index kPieceBytes = 2 << 20;
    compute.parallel_for("populate", ceil_div(bytes, kPieceBytes),
                         [&](Index piece, int /*worker*/) {
                           const Index end = std::min((piece + 1) * kPieceBytes, bytes);
                           populate_mapped_pages({array + piece * kPieceBytes, array + end});
                         });
  });
}

void multiply_alike(Compute& compute, const ProductInput& input, std::span<const Product> products,
                    Method method) {
  const Demand demand = demand_of(products);
  if (demand.most_rows == 0) return;
  compute.tally().add(method.arithmetic, demand.multiply_adds,
                      method.packed ? 0 : demand.weight_bytes);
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
  populate(compute, weights);
  panels_ = pack_panels(compute, weights, *packed_for_);
  release_pages(weights);
}

void Linear::prepare(Compute& compute) const {
  if (prepared_ || packed_for_) return;
  populate(compute, weights_);
  regrouped_ = regroup(compute, weights_);
  if (regrouped_) release_pages(weights_);
  prepared_ = true;
}

const float* ProductInput::read(Index row, Index col, Index count, float* spare) const {
  const float* values = this->row(row);
  if (order_.empty()) return values + col;
  for (Index i = 0; i < count; ++i) spare[i] = values[order_[col + i]];
  return spare;
}

Epilogue Product::epilogue(Index row, Index rows, Index col, Index cols,
                           const float* gate_sums) const {
  return {.output = output.slice_rows(row, rows).slice_cols(col, std::min(cols, output.cols - col)),
          .bias = linear.bias(col),
          .activation = activation,
          .gate = gate != nullptr ? gate_sums : nullptr,
          .gate_bias = gate != nullptr ? gate->bias(col) : nullptr,
          .accumulate = accumulate,
          .gating = gating};
}

void multiply(Compute& compute, const ProductInput& input, std::span<const Product> products,
              RowMode mode, Precision precision) {
  const bool exact = precision == Precision::Exact || compute.precision() == Precision::Exact;
  for (const Product& product : products) {
    if (product.output.rows == 0) continue;
    product.linear.prepare(compute);
    if (product.gate != nullptr) product.gate->prepare(compute);
  }
  while (!products.empty()) {
    const Method method = method_of(products.front(), mode, exact);
    const auto end = std::ranges::find_if(
        products, [&](const Product& next) { return method_of(next, mode, exact) != method; });
    multiply_alike(compute, input.in_order(method.order), {products.begin(), end}, method);
    products = {end, products.end()};
  }
}

}  // namespace vlm::kernels
