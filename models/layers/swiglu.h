#pragma once

#include <memory>

#include "models/layers/decoder.h"

namespace vlm::models {

struct SwigluWeights {
  LinearWeights gate, up, down;
};

/// down(silu(gate(x)) * up(x))
std::unique_ptr<FeedForward> make_swiglu(const SwigluWeights& weights);

}  // namespace vlm::models
