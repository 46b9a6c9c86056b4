#pragma once

#include "models/family.h"

namespace vlm::models {

/// GLM-5.3-Flash.
extern const VisionFamily kGlm5Vision;

}  // namespace vlm::models
