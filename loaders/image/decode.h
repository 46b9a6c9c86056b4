#pragma once

#include <cstddef>
#include <span>

#include "loaders/image/format.h"
#include "loaders/image/image.h"

namespace vlm::loaders {

struct ImageInfo {
  ImageFormat format;
  Index width;  ///< Of the upright picture.
  Index height;
  int pages;  ///< Only a TIFF has several. An animation counts as its first frame.
};

/// Describes a page, counted from 0, without decoding it. Throws BadImage, Unsupported,
/// LimitExceeded, or InvalidArgument if there is no such page.
ImageInfo probe_image(std::span<const std::byte> bytes, int page = 0);

/// The page at the size that probe_image() gives. Throws what that throws, and BadImage if the
/// pixel data is damaged or cut short. Any number of threads may decode at once.
Image decode_image(std::span<const std::byte> bytes, int page = 0);

}  // namespace vlm::loaders
