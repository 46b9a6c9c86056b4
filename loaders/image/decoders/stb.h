#pragma once

#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {

/// Decodes a GIF or BMP file with stb_image. `header` must be what the file states.
void decode_with_stb(std::span<const std::byte> file, ImageFormat format, const ImageHeader& header,
                     Canvas& canvas);

}  // namespace vlm::loaders
