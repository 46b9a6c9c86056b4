#pragma once

#include "loaders/image/orientation.h"

namespace vlm::loaders {

/// From the eXIf chunk, or from EXIF or XMP data in a text chunk. They may follow the pixels, where
/// libpng would reach them only by decoding those.
Orientation read_png_orientation(std::span<const std::byte> file);

}  // namespace vlm::loaders
