#pragma once

#include "models/family.h"
#include "models/layers/rope.h"

namespace vlm::models {

struct ScaledRope {
  Rope rope;
  /// What latent attention multiplies its scores by under YaRN, the part that does not turn too.
  float latent_score_factor = 1;
};

/// Rotary positions for `turned` values of a head, with the model's scaling applied.
ScaledRope read_rope(const Binder& tensors, const DecoderLayout& layout, Index turned,
                     Rope::Pairing pairing, Index context);

/// config.json's rope_parameters, or the object that older versions of transformers had for them.
loaders::Metadata rope_parameters(const loaders::Metadata& config);

}  // namespace vlm::models
