#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "models/vision.h"

namespace vlm::models {

/// MiniCPM-V's views of an image: the whole of it, then its slices row by row, each with about the
/// area of one square and its own shape. The defaults are version 2.6's.
struct MiniCpmSlicing {
  Index scale = 448;  ///< The side of that square.
  Index step = 14;    ///< The sides of a view are multiples of this.
  Index max_slices = 9;
  /// Of each view. Unset: one for each square whose side is `step`.
  std::optional<Index> tokens = 64;
  bool numbers_images = true;
  /// As in version 2.5: each slice is marked as an image, and all of them as one slice.
  bool nests_slices = false;
  std::string_view placeholder = "<unk>";

  ImagePlan plan(Size image, const ImageOptions& options, Index image_index) const;
  static std::vector<loaders::Image> cut(const loaders::Image& image, const ImagePlan& plan);
};

}  // namespace vlm::models
