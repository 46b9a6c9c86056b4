#pragma once

#include <cstdint>

#include "base/integers.h"
#include "base/matrix.h"
#include "base/memory.h"
#include "loaders/image/pixel_layout.h"

namespace vlm::loaders {

inline constexpr Index kMaxImagePixels = 250'000'000;
inline constexpr Index kMaxImageSide = 1'000'000;

/// Throws BadImage for an empty picture, and LimitExceeded for one past the limits above.
void check_image_size(Index width, Index height);

/// An upright, opaque picture in 8-bit RGB.
class Image {
 public:
  static constexpr Index kChannels = 3;

  Image() = default;
  /// A black picture.
  Image(Index width, Index height);
  /// Copies lines that start `stride` bytes apart, and lays any transparency over white.
  Image(const std::uint8_t* data, Index width, Index height, Index stride, PixelLayout layout);

  Index width() const { return width_; }
  Index height() const { return height_; }

  /// A row for each line, with no gap between them.
  MatrixView<const std::uint8_t> pixels() const {
    return {samples_.data(), height_, kChannels * width_};
  }
  MatrixView<std::uint8_t> mutable_pixels() {
    return {samples_.data(), height_, kChannels * width_};
  }

 private:
  Index width_ = 0;
  Index height_ = 0;
  Buffer<std::uint8_t> samples_;
};

}  // namespace vlm::loaders
