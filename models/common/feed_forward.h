#pragma once

#include <string>
#include <vector>

#include "models/common/binder.h"
#include "models/layers/swiglu.h"

/// `block` starts the names of a feed-forward block's tensors: "blk.3." in a GGUF, and for example
/// "model.layers.3.mlp." in safetensors.
namespace vlm::models {

struct SwigluShape {
  Index width = 0;
  Index hidden_width = 0;
  kernels::Gating gating;
  Bias bias = Bias::None;
};

/// Here and below, the gate and up matrices may be apart or fused.
SwigluWeights bind_dense_swiglu(const Binder& tensors, const std::string& block,
                                const SwigluShape& shape);

/// The shared experts, as one.
SwigluWeights bind_shared_experts(const Binder& tensors, const std::string& block,
                                  const SwigluShape& shape);

/// The routed experts, whether they are stored one by one or stacked.
std::vector<SwigluWeights> bind_routed_experts(const Binder& tensors, const std::string& block,
                                               Index count, const SwigluShape& shape);

}  // namespace vlm::models
