#pragma once

#include <cstdint>

#include "base/integers.h"
#include "base/matrix.h"

namespace vlm::loaders {

/// The order and meaning of a pixel's 8-bit samples.
enum class PixelLayout {
  Rgb,
  Rgbx,  ///< The fourth sample is ignored.
  Rgba,
  PremultipliedRgba,
  Bgr,
  Bgrx,
  Bgra,
  PremultipliedBgra,
  Gray,
  Cmyk,
  InvertedCmyk,  ///< 255 means no ink, as in Adobe's JPEG files.
};

constexpr Index bytes_per_pixel(PixelLayout layout) {
  if (layout == PixelLayout::Gray) return 1;
  return layout == PixelLayout::Rgb || layout == PixelLayout::Bgr ? 3 : 4;
}

/// Fills `rgb` from as many pixels of `lines`, laying transparency over white. Rounds as Pillow's
/// convert() and alpha_composite() do.
void convert_to_rgb(MatrixView<const std::uint8_t> lines, PixelLayout layout,
                    MatrixView<std::uint8_t> rgb);

}  // namespace vlm::loaders
