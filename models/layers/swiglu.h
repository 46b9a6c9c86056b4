#pragma once

#include <limits>
#include <memory>

#include "models/layers/decoder.h"

namespace vlm::models {

struct SwigluWeights {
  LinearWeights gate, up, down;
  float limit = std::numeric_limits<float>::infinity();
};

/// down(silu(min(gate(x), limit)) * clamp(up(x), -limit, limit))
std::unique_ptr<FeedForward> make_swiglu(const SwigluWeights& weights);

}  // namespace vlm::models
