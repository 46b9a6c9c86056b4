#pragma once

#include <span>

#include "base/integers.h"

// The passes over a whole vocabulary. Each leaves one number for a block of logits, so that the
// rest of sampling can skip nearly every block.

namespace vlm::engine {

inline constexpr Index kLogitBlock = 64;

/// Writes each block's largest logit. Returns false if any logit is not finite.
bool block_maxima(std::span<const float> logits, std::span<float> maxima);

/// Writes each block's sum of exp((logit - largest) * scale), and returns their total.
double block_masses(std::span<const float> logits, float largest, float scale,
                    std::span<float> masses);

}  // namespace vlm::engine
