#pragma once

#include <string_view>
#include <vector>

#include "models/vision.h"

namespace vlm::models {

/// SmolVLM's views of an image: square tiles row by row, then the whole of it in one more square.
/// The defaults are those of the 256M and 500M models.
struct SmolVlmTiling {
  /// The vocabulary names only this many rows and columns.
  static constexpr Index kMostTilesASide = 6;

  Index tile = 512;
  Index longest_edge = 2048;  ///< The image is first scaled to this, up or down.
  Index tokens = 64;          ///< Of each view.
  bool splits = true;
  std::string_view placeholder = "<image>";

  /// To keep within `options`, the longest edge is shortened a tile at a time. The markup does not
  /// number images.
  ImagePlan plan(Size image, const ImageOptions& options, Index image_index) const;
  static std::vector<loaders::Image> cut(const loaders::Image& image, const ImagePlan& plan);
};

}  // namespace vlm::models
