#pragma once

#include "models/family.h"

namespace vlm::models {

/// Qwen3 without experts: each head's query and key are normalized.
extern const DecoderFamily kQwen3;

}  // namespace vlm::models
