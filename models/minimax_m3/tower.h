#pragma once

#include "models/family.h"
#include "models/layers/minimax_tower.h"
#include "models/minimax_m3/sizing.h"

namespace vlm::models {

struct BoundMiniMaxTower {
  MiniMaxTowerWeights weights;
  MiniMaxSizing sizing;
};

/// From a projector's GGUF, or from a whole safetensors checkpoint.
BoundMiniMaxTower bind_minimax_tower(const VisionSource& source);

/// The width of the tokens that a projector's GGUF makes.
Index minimax_projector_width(const Binder& projector);

}  // namespace vlm::models
