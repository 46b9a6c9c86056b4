#pragma once

#include <string_view>

#include "models/vision.h"

namespace vlm::models {

/// MiniMax sees an image whole, stretched to whole tokens and to an area within bounds.
struct MiniMaxSizing {
  static constexpr std::string_view kStart = "]<]start of image[>[";
  static constexpr std::string_view kPlaceholder = "]<]image[>[";
  static constexpr std::string_view kEnd = "]<]end of image[>[";

  // All in pixels.
  Index token_side = 0;
  Index least_area = 0;
  Index most_area = 0;

  ImagePlan plan(Size image, const ImageOptions& options) const;
};

}  // namespace vlm::models
