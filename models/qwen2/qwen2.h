#pragma once

#include "models/family.h"

namespace vlm::models {

/// Qwen2 and Qwen2.5: queries, keys and values have biases.
extern const DecoderFamily kQwen2;

}  // namespace vlm::models
