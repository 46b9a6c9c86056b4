#pragma once

#include "loaders/checkpoint.h"
#include "models/common/tower_parts.h"
#include "models/glm5/vision/canvas.h"

namespace vlm::models {

/// What the tensors of GLM's tower do not tell.
struct GlmVisionConfig {
  Index blocks = 0;
  Index heads = 0;
  Index patch_size = 0;
  Index merge_side = 0;
  float epsilon = 0;
  float swiglu_limit = 0;
  float rope_base = 0;
  PixelStatistics pixels;
  GlmCanvas canvas;
};

/// From a projector's GGUF, or from a whole safetensors checkpoint.
GlmVisionConfig read_glm_vision_config(const loaders::Checkpoint& checkpoint);

}  // namespace vlm::models
