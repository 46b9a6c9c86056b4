#pragma once

#include "models/family.h"

namespace vlm::models {

/// MiniCPM-V 2.6: slices that keep their shape, SigLIP and a resampler.
extern const VisionFamily kMiniCpmV;

}  // namespace vlm::models
