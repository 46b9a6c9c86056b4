#pragma once

#include "models/family.h"

namespace vlm::models {

/// DeepSeek V3, and the models that share its architecture, such as R1.
extern const DecoderFamily kDeepSeekV3;

/// The same with sparse attention.
extern const DecoderFamily kDeepSeekV32;

}  // namespace vlm::models
