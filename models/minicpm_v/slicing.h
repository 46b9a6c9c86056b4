#pragma once

#include <string_view>
#include <vector>

#include "models/vision.h"

namespace vlm::models {

/// MiniCPM-V's views of an image: the whole of it, then its slices row by row, each with about the
/// area of one square and its own shape. The defaults are version 2.6's.
struct MiniCpmSlicing {
  Index scale = 448;  ///< The side of that square.
  Index patch = 14;
  Index max_slices = 9;
  Index tokens = 64;  ///< Of each view.
  bool numbers_images = true;
  std::string_view placeholder = "<unk>";

  ImagePlan plan(Size image, const ImageOptions& options, Index image_index) const;
  static std::vector<loaders::Image> cut(const loaders::Image& image, const ImagePlan& plan);
};

}  // namespace vlm::models
