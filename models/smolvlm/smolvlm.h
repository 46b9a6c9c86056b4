#pragma once

#include "models/family.h"

namespace vlm::models {

/// SmolVLM, SmolVLM2 and Idefics3: square tiles, SigLIP and a pixel shuffle.
extern const VisionFamily kSmolVlm;

}  // namespace vlm::models
