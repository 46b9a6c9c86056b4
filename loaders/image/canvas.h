#pragma once

#include <cstdint>
#include <utility>

#include "loaders/image/image.h"
#include "loaders/image/orientation.h"

namespace vlm::loaders {

/// Builds an upright picture from lines in the order that a file stores them. Lines are turned
/// while they are still in cache, so a sideways photo needs no second copy.
class Canvas {
 public:
  /// How many lines are turned at once. A decoder that can choose should append this many.
  static constexpr Index kBandLines = 32;

  /// The size is that of the upright picture.
  Canvas(Index width, Index height, Orientation orientation);

  /// Takes the next stored lines.
  void append(MatrixView<const std::uint8_t> lines, PixelLayout layout);

  Image finish() && { return std::move(image_); }

 private:
  void place(MatrixView<const std::uint8_t> band);

  Image image_;
  Orientation orientation_;
  Index next_line_ = 0;
  Buffer<std::uint8_t> converted_;
};

}  // namespace vlm::loaders
