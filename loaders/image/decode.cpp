#include "loaders/image/decode.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {
namespace {

struct DecoderEntry {
  ImageFormat format;
  std::unique_ptr<ImageDecoder> (*make)(const ImageSource&);  ///< Null if the build left it out.
};

constexpr auto kDecoders = std::to_array<DecoderEntry>({
    {ImageFormat::Jpeg, make_jpeg_decoder},
    {ImageFormat::Png, make_png_decoder},
    {ImageFormat::WebP, VLM_WITH_WEBP ? make_webp_decoder : nullptr},
    {ImageFormat::Tiff, VLM_WITH_TIFF ? make_tiff_decoder : nullptr},
    {ImageFormat::Heic, VLM_WITH_HEIF ? make_heif_decoder : nullptr},
    {ImageFormat::Avif, VLM_WITH_HEIF ? make_heif_decoder : nullptr},
    {ImageFormat::Gif, VLM_WITH_GIF ? make_gif_decoder : nullptr},
    {ImageFormat::Bmp, VLM_WITH_BMP ? make_bmp_decoder : nullptr},
});

[[noreturn]] void fail_unknown_format() {
  std::vector<std::string_view> names;
  for (const DecoderEntry& entry : kDecoders) {
    if (entry.make != nullptr) names.push_back(format_name(entry.format));
  }
  fail(ErrorCode::BadImage, "the data is not an image; use {} or {}",
       fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

std::unique_ptr<ImageDecoder> make_decoder(const ImageSource& source) {
  const auto* entry = std::ranges::find(kDecoders, source.format, &DecoderEntry::format);
  if (entry == kDecoders.end()) fail_unsupported(source.format);
  if (entry->make == nullptr) {
    fail(ErrorCode::Unsupported,
         "this build of vlm has no {} decoder; convert the image to PNG or JPEG",
         format_name(source.format));
  }
  return entry->make(source);
}

struct OpenPage {
  std::unique_ptr<ImageDecoder> decoder;
  ImageInfo info;
  Orientation orientation;
};

OpenPage open_page(std::span<const std::byte> bytes, int page) {
  if (bytes.empty()) fail(ErrorCode::BadImage, "the image is empty: 0 bytes");
  const std::optional<ImageFormat> format = identify_image(bytes);
  if (!format) fail_unknown_format();

  std::unique_ptr<ImageDecoder> decoder = make_decoder({bytes, *format, page});
  auto [width, height, orientation, pages] = decoder->read_header();
  if (page < 0 || page >= pages) {
    fail(ErrorCode::InvalidArgument, "the image has no page {}: its last is page {}",
         Index{page} + 1, pages);
  }
  if (orientation.transpose) std::swap(width, height);
  check_image_size(width, height);
  return {std::move(decoder), {*format, width, height, pages}, orientation};
}

}  // namespace

ImageInfo probe_image(std::span<const std::byte> bytes, int page) {
  return open_page(bytes, page).info;
}

Image decode_image(std::span<const std::byte> bytes, int page) {
  const OpenPage open = open_page(bytes, page);
  Canvas canvas(open.info.width, open.info.height, open.orientation);
  open.decoder->read_pixels(canvas);
  return std::move(canvas).finish();
}

}  // namespace vlm::loaders
