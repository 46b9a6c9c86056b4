#include "loaders/image/format.h"

#include <algorithm>
#include <array>

#include "loaders/image/bytes.h"

namespace vlm::loaders {
namespace {

using namespace std::string_view_literals;
using enum ImageFormat;

struct Signature {
  ImageFormat format;
  std::string_view pattern;  ///< '?' stands for any byte.
};

// The first match wins: Canon's raw files also look like TIFF or HEIF.
constexpr auto kSignatures = std::to_array<Signature>({
    {Jpeg, "\xFF\xD8\xFF"},
    {Png, "\x89PNG\r\n\x1A\n"},
    {WebP, "RIFF????WEBP"},
    {CameraRaw, "II*\0????CR\2"sv},
    {CameraRaw, "????ftypcrx "},
    {CameraRaw, "FUJIFILMCCD-RAW"},
    {CameraRaw, "IIRO\x08\0"sv},
    {CameraRaw, "IIU\0"sv},
    {Tiff, "II*\0"sv},
    {Tiff, "MM\0*"sv},
    {Tiff, "II+\0"sv},
    {Tiff, "MM\0+"sv},
    {Gif, "GIF87a"},
    {Gif, "GIF89a"},
    {Bmp, "BM?????????????\0\0\0"sv},
    {Pdf, "%PDF-"},
    {JpegXl, "\xFF\x0A"},
    {JpegXl, "\0\0\0\x0CJXL "sv},
    {Jpeg2000, "\0\0\0\x0CjP  "sv},
    {Jpeg2000, "\xFF\x4F\xFF\x51"},
    {Photoshop, "8BPS\0"sv},
    {OpenExr, "v/1\x01"},
    {Netpbm, "P4\n"},
    {Netpbm, "P5\n"},
    {Netpbm, "P6\n"},
    {Icon, "\0\0\1\0?\0???\0"sv},
});

bool matches(std::string_view start, std::string_view pattern) {
  return std::ranges::equal(pattern, start.substr(0, pattern.size()), [](char wanted, char found) {
    return wanted == '?' || wanted == found;
  });
}

/// HEIC and AVIF share a container with video. Its first box lists the brands that it follows.
std::optional<ImageFormat> identify_brands(std::span<const std::byte> bytes) {
  const std::size_t end =
      std::min<std::size_t>(integer_at(bytes, 0, 4, std::endian::big), bytes.size());
  std::optional<ImageFormat> format;
  for (std::size_t offset = 8; offset < end; offset += 4) {
    const std::string_view brand = text_at(bytes, offset, 4);
    if (brand == "avif" || brand == "avis") return Avif;
    if (brand == "heic" || brand == "heix" || brand == "mif1" || brand == "msf1") format = Heic;
  }
  return format;
}

bool is_svg(std::string_view start) {
  if (start.starts_with("<svg")) return true;
  return start.starts_with("<?xml") && start.find("<svg") != std::string_view::npos;
}

}  // namespace

std::optional<ImageFormat> identify_image(std::span<const std::byte> bytes) {
  bytes = bytes.first(std::min(bytes.size(), kImageSignatureBytes));
  const std::string_view start = text_at(bytes, 0);
  for (const Signature& signature : kSignatures) {
    if (matches(start, signature.pattern)) return signature.format;
  }
  if (matches(start, "????ftyp")) return identify_brands(bytes);
  if (is_svg(start)) return Svg;
  return std::nullopt;
}

std::string_view format_name(ImageFormat format) {
  switch (format) {
    case Jpeg: return "JPEG";
    case Png: return "PNG";
    case WebP: return "WebP";
    case Tiff: return "TIFF";
    case Heic: return "HEIC";
    case Avif: return "AVIF";
    case Gif: return "GIF";
    case Bmp: return "BMP";
    case Pdf: return "PDF";
    case Svg: return "SVG";
    case JpegXl: return "JPEG XL";
    case Jpeg2000: return "JPEG 2000";
    case Photoshop: return "Photoshop";
    case OpenExr: return "OpenEXR";
    case Netpbm: return "Netpbm";
    case Icon: return "ICO";
    case CameraRaw: return "camera raw";
  }
  return {};
}

}  // namespace vlm::loaders
