#pragma once

#include "models/family.h"

namespace vlm::models {

/// The decoder of MiniMax-M3 and M3.1-Flash: block-sparse attention and a mixture of experts.
extern const DecoderFamily kMiniMaxM3;

/// Their tower and their way of resizing.
extern const VisionFamily kMiniMaxM3Vision;

}  // namespace vlm::models
