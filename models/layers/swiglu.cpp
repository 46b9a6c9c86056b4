#include "models/layers/swiglu.h"

#include "models/layers/common.h"

namespace vlm::models {
namespace {

class Swiglu final : public FeedForward {
 public:
  explicit Swiglu(const SwigluWeights& weights)
      : gate_(in_place(weights.gate)), up_(in_place(weights.up)), down_(in_place(weights.down)) {}

  void forward(const Pass& pass, ConstRows input, Rows residual) const override {
    const Rows hidden = pass.workspace.first.shape(input.rows, up_.outputs());
    kernels::multiply(pass.compute, input, {{.linear = up_, .output = hidden, .gate = &gate_}},
                      pass.mode_going_on());
    kernels::multiply(pass.compute, hidden,
                      {{.linear = down_, .output = residual, .accumulate = true}},
                      pass.mode_going_on());
  }

 private:
  kernels::Linear gate_, up_, down_;
};

}  // namespace

std::unique_ptr<FeedForward> make_swiglu(const SwigluWeights& weights) {
  return std::make_unique<Swiglu>(weights);
}

}  // namespace vlm::models
