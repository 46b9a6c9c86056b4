#include "loaders/image/decode.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/error.h"
#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {
namespace {

struct DecoderEntry {
  ImageFormat format;
  std::unique_ptr<ImageDecoder> (*make)(const ImageSource&);
};

constexpr auto kDecoders = std::to_array<DecoderEntry>({
    {ImageFormat::Jpeg, make_jpeg_decoder},
    {ImageFormat::Png, make_png_decoder},
    {ImageFormat::WebP, make_webp_decoder},
    {ImageFormat::Tiff, make_tiff_decoder},
    {ImageFormat::Heic, make_heif_decoder},
    {ImageFormat::Avif, make_heif_decoder},
    {ImageFormat::Gif, make_gif_decoder},
    {ImageFormat::Bmp, make_bmp_decoder},
});

[[noreturn]] void fail_unknown_format() {
  std::string names;
  for (const DecoderEntry& entry : kDecoders) {
    if (!names.empty()) names += &entry == &kDecoders.back() ? " or " : ", ";
    names += format_name(entry.format);
  }
  fail(ErrorCode::BadImage, "the data is not an image; use {}", names);
}

std::unique_ptr<ImageDecoder> make_decoder(const ImageSource& source) {
  const auto* entry = std::ranges::find(kDecoders, source.format, &DecoderEntry::format);
  if (entry == kDecoders.end()) fail_unsupported(source.format);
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
