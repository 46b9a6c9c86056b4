#pragma once

#include "models/family.h"

namespace vlm::models {

/// Qwen3.5's decoder, dense or with experts: gated delta rules, and gated attention between them.
extern const DecoderFamily kQwen35;

}  // namespace vlm::models
