#pragma once

#include "loaders/image/image.h"

namespace vlm::loaders {

/// The first two give the pixels of Pillow 13's Image.resize(). The last gives those of
/// torchvision's antialiased resize() on bytes, which rounds its weights more coarsely.
enum class Filter { Bicubic, Lanczos, TorchBicubic };

/// Runs on the calling thread.
Image resize(const Image& image, Index width, Index height, Filter filter);

}  // namespace vlm::loaders
