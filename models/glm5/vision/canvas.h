#pragma once

#include <string_view>

#include "models/vision.h"

namespace vlm::models {

/// GLM sees an image whole. It is laid in the top left corner of a black canvas of whole tokens,
/// and is resized only if the canvas would have too few or too many.
struct GlmCanvas {
  static constexpr std::string_view kPlaceholder = "<|image|>";

  Index token_side = 0;  ///< In pixels.
  Index least_tokens = 0;
  Index most_tokens = 0;

  ImagePlan plan(Size image, const ImageOptions& options) const;
  static loaders::Image paint(const loaders::Image& image, const ImagePlan& plan);
};

}  // namespace vlm::models
