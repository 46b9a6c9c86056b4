#pragma once

#include "models/family.h"
#include "models/glm5/vision/config.h"
#include "models/layers/glm_tower.h"

namespace vlm::models {

GlmTowerWeights bind_glm_tower(const VisionSource& source, const GlmVisionConfig& config);

/// The width of the tokens that a projector's GGUF makes.
Index glm_projector_width(const Binder& projector);

}  // namespace vlm::models
