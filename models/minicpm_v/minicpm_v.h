#pragma once

#include "models/family.h"

namespace vlm::models {

/// MiniCPM-V 2.5 to 4.5, and the sight of MiniCPM-o: slices that keep their shape, SigLIP and a
/// resampler.
extern const VisionFamily kResamplingMiniCpmV;

/// MiniCPM-V 4.6 and 4.7: the same slices and tower, with mergers in place of the resampler.
extern const VisionFamily kMergingMiniCpmV;

}  // namespace vlm::models
