#include "models/layers/swiglu.h"

#include "models/layers/common.h"

namespace vlm::models {
namespace {

class DenseFeedForward final : public FeedForward {
 public:
  explicit DenseFeedForward(const SwigluWeights& weights) : swiglu_(in_place(weights)) {}

  void forward(const Pass& pass, ConstRows input, Rows residual) const override {
    swiglu_.add_to(pass.compute, input, residual, pass.workspace.first, pass.mode_going_on());
  }

 private:
  Swiglu swiglu_;
};

}  // namespace

void Swiglu::add_to(kernels::Compute& compute, ConstRows input, Rows output, RowBuffer& scratch,
                    kernels::RowMode mode) const {
  // Long passes and large images go through in parts, which bounds the memory.
  const Index parts = ceil_div(input.rows, 2 * Decoder::kMostRows);
  for (Index part = 0; part < parts; ++part) {
    const Index first = input.rows * part / parts;
    const Index count = input.rows * (part + 1) / parts - first;
    const Rows hidden = scratch.shape(count, up.outputs());
    kernels::multiply(compute, input.slice_rows(first, count), {widen(hidden)}, mode);
    kernels::multiply(
        compute, hidden,
        {{.linear = down, .output = output.slice_rows(first, count), .accumulate = true}}, mode);
  }
}

Swiglu in_place(const SwigluWeights& weights) {
  return {in_place(weights.gate), in_place(weights.up), in_place(weights.down), weights.gating};
}

Swiglu packed(kernels::Compute& compute, const SwigluWeights& weights,
              kernels::Arithmetic arithmetic) {
  return {packed(compute, weights.gate, arithmetic), packed(compute, weights.up, arithmetic),
          packed(compute, weights.down, arithmetic), weights.gating};
}

std::unique_ptr<FeedForward> make_swiglu(const SwigluWeights& weights) {
  return std::make_unique<DenseFeedForward>(weights);
}

}  // namespace vlm::models
