#pragma once

#include <vector>

#include "kernels/formats/weights.h"

namespace vlm::models {

/// Layers trust the shapes of what they are given: a family checks them as it binds its tensors.

/// y = W x + b
struct LinearWeights {
  kernels::WeightMatrix matrix;
  std::vector<float> bias;  ///< Empty if there is none.
};

struct RmsNormWeights {
  std::vector<float> gain;
  float epsilon = 0;
};

struct LayerNormWeights {
  std::vector<float> gain;
  std::vector<float> bias;
  float epsilon = 0;
};

}  // namespace vlm::models
