#pragma once

#include <string>

#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {

/// Decodes a GIF or BMP file with stb_image. `header` must be what the file states.
void decode_with_stb(std::span<const std::byte> file, ImageFormat format, const ImageHeader& header,
                     Canvas& canvas);

/// Inflates a zlib stream. Empty if it is damaged, or would take more than `most_bytes`.
std::string inflate_with_stb(std::string_view stream, std::size_t most_bytes);

}  // namespace vlm::loaders
