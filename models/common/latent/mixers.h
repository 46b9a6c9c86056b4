#pragma once

#include <optional>

#include "models/common/latent/config.h"
#include "models/common/latent/layer_tensors.h"
#include "models/common/rope.h"
#include "models/layers/delta_rule.h"
#include "models/layers/latent_attention.h"

namespace vlm::models::latent {

DeltaRuleWeights bind_kda(const LayerTensors& layer, const Shape& shape, const KdaConfig& kda);

LatentAttentionWeights bind_attention(const LayerTensors& layer, const Shape& shape,
                                      const std::optional<ScaledRope>& rope, bool shares_selection);

}  // namespace vlm::models::latent
