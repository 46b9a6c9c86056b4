#pragma once

#include "loaders/image/image.h"

namespace vlm::loaders {

enum class Filter { Bicubic, Lanczos };

/// The pixels that Pillow 13's Image.resize() gives. Runs on the calling thread.
Image resize(const Image& image, Index width, Index height, Filter filter);

}  // namespace vlm::loaders
