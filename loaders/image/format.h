#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace vlm::loaders {

enum class ImageFormat {
  Jpeg,
  Png,
  WebP,
  Tiff,
  Heic,
  Avif,
  Gif,
  Bmp,
  // The rest are recognized only so that they can be refused by name.
  Pdf,
  Svg,
  JpegXl,
  Jpeg2000,
  Photoshop,
  OpenExr,
  Netpbm,
  Icon,
  CameraRaw,
};

/// How much of the start of a file identify_image() looks at.
inline constexpr std::size_t kImageSignatureBytes = 512;

/// The format that a file's first bytes announce, or nothing if it is no picture.
std::optional<ImageFormat> identify_image(std::span<const std::byte> bytes);

/// The name that people know, such as "JPEG".
std::string_view format_name(ImageFormat format);

}  // namespace vlm::loaders
