#pragma once

#include <string>

#include "models/layers/delta_rule.h"
#include "models/layers/self_attention.h"
#include "models/qwen35/shape.h"

namespace vlm::models {

/// `prefix` starts the names of the layer's tensors.
SelfAttentionWeights bind_gated_attention(const Binder& tensors, const std::string& prefix,
                                          const Qwen35Shape& shape, Bias bias, const Rope& rope);
DeltaRuleWeights bind_gated_delta_rule(const Binder& tensors, const std::string& prefix,
                                       const Qwen35Shape& shape);

}  // namespace vlm::models
