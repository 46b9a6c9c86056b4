#pragma once

#include "models/vision.h"

namespace vlm::models {

/// MiniCPM-V 4.7's positions. The slices tile a canvas, the overview is stretched over it, and the
/// markers sit on the corners. A token stands for a square of `token_side` pixels.
ImagePositions lay_on_canvas(const ImagePlan& plan, Index token_side);

}  // namespace vlm::models
