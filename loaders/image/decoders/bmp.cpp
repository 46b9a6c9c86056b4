#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "loaders/image/bytes.h"
#include "loaders/image/decoders/stb.h"

namespace vlm::loaders {
namespace {

// Offsets in the file.
constexpr std::size_t kPixelOffsetField = 10;
constexpr std::size_t kInfoSizeField = 14;
constexpr std::size_t kWidthField = 18;
constexpr std::size_t kHeightField = 22;
constexpr std::size_t kPlanesField = 26;
constexpr std::size_t kBitsField = 28;
constexpr std::size_t kCompressionField = 30;
constexpr std::size_t kMasksField = 54;
constexpr std::size_t kOs2HeightField = 20;
constexpr std::size_t kOs2BitsField = 24;

// The info header's size tells its version.
constexpr std::uint32_t kOs2Info = 12;
constexpr std::uint32_t kFirstInfoWithAlpha = 56;
constexpr std::uint32_t kVersion4Info = 108;

constexpr std::uint32_t kUncompressed = 0;
constexpr std::uint32_t kRle8 = 1;
constexpr std::uint32_t kRle4 = 2;
constexpr std::uint32_t kBitFields = 3;

class BmpDecoder final : public ImageDecoder {
 public:
  explicit BmpDecoder(const ImageSource& source) : bytes_(source.bytes) {}

  ImageHeader read_header() override {
    info_size_ = field(kInfoSizeField, 4);
    if (bytes_.size() < kInfoSizeField + info_size_) fail_damaged(ImageFormat::Bmp, kEndsEarly);
    const bool os2 = info_size_ == kOs2Info;
    const std::uint32_t width = field(kWidthField, os2 ? 2 : 4);
    const Index signed_height =
        static_cast<std::int32_t>(os2 ? field(kOs2HeightField, 2) : field(kHeightField, 4));
    bits_ = field(os2 ? kOs2BitsField : kBitsField, 2);
    compression_ = os2 ? kUncompressed : field(kCompressionField, 4);

    if (compression_ == kRle8 || compression_ == kRle4) {
      fail_unsupported(ImageFormat::Bmp, "RLE compression");
    }
    if (compression_ != kUncompressed && compression_ != kBitFields) {
      fail_unsupported(ImageFormat::Bmp, "compressed pixels");
    }
    if (std::ranges::count(std::array{1U, 4U, 8U, 16U, 24U, 32U}, bits_) == 0) {
      fail_unsupported(ImageFormat::Bmp, "an unusual bit depth");
    }
    top_first_ = signed_height < 0;
    header_ = {width, std::abs(signed_height)};
    return header_;
  }

  void read_pixels(Canvas& canvas) override {
    const std::size_t offset = field(kPixelOffsetField, 4);
    const Index stride = ceil_div(header_.width * bits_, 32) * 4;
    if (offset < kInfoSizeField + info_size_ + (has_palette() ? 1 : 0)) {
      fail_damaged(ImageFormat::Bmp, "its pixels overlap its header or palette");
    }
    if (offset + stride * header_.height > bytes_.size()) {
      fail_damaged(ImageFormat::Bmp, kEndsEarly);
    }
    // stb_image cannot be interrupted, so it gets each band as a file of its own.
    for (Index top = 0; top < header_.height; top += Canvas::kBandLines) {
      const Index lines = std::min(Canvas::kBandLines, header_.height - top);
      const Index first_stored = top_first_ ? top : header_.height - top - lines;
      const auto pixels = bytes_.subspan(offset + first_stored * stride, lines * stride);
      std::vector<std::byte> file = version4_header(offset, lines);
      file.insert(file.end(), pixels.begin(), pixels.end());
      decode_with_stb(file, ImageFormat::Bmp, {header_.width, lines}, canvas);
    }
  }

 private:
  std::uint32_t field(std::size_t offset, std::size_t size) const {
    return integer_at(bytes_, offset, size, std::endian::little);
  }

  bool has_palette() const { return bits_ <= 8; }

  /// Red, green, blue and alpha.
  std::array<std::uint32_t, 4> masks() const {
    // Without masks, a pixel's fourth byte is padding.
    if (compression_ == kUncompressed) return {0xFF0000, 0xFF00, 0xFF, 0};
    return {field(kMasksField, 4), field(kMasksField + 4, 4), field(kMasksField + 8, 4),
            info_size_ >= kFirstInfoWithAlpha ? field(kMasksField + 12, 4) : 0};
  }

  /// All that precedes the pixels, in the one form that stb_image always reads rightly. It misreads
  /// OS/2's and Photoshop's headers, short palettes, and a gap before the pixels.
  std::vector<std::byte> version4_header(std::size_t pixel_offset, Index lines) const {
    constexpr std::size_t kPalette = kInfoSizeField + kVersion4Info;
    const std::size_t colors = has_palette() ? std::size_t{1} << bits_ : 0;
    std::vector<std::byte> header(kPalette + 4 * colors);
    const auto put = [&](std::size_t offset, std::size_t size, std::size_t value) {
      for (std::size_t i = 0; i < size; ++i) header[offset + i] = std::byte(value >> 8 * i);
    };
    put(0, 2, field(0, 2));
    put(kPixelOffsetField, 4, header.size());
    put(kInfoSizeField, 4, kVersion4Info);
    put(kWidthField, 4, header_.width);
    put(kHeightField, 4, top_first_ ? -lines : lines);
    put(kPlanesField, 2, 1);
    put(kBitsField, 2, bits_);
    put(kCompressionField, 4, bits_ == 32 ? kBitFields : compression_);
    for (std::size_t i = 0; i < 4; ++i) put(kMasksField + 4 * i, 4, masks()[i]);

    const std::size_t entry_bytes = info_size_ == kOs2Info ? 3 : 4;
    for (std::size_t color = 0; color < colors; ++color) {
      const std::size_t entry = kInfoSizeField + info_size_ + color * entry_bytes;
      if (entry < pixel_offset) put(kPalette + 4 * color, 3, field(entry, 3));
    }
    return header;
  }

  std::span<const std::byte> bytes_;
  ImageHeader header_;
  std::uint32_t info_size_ = 0;
  bool top_first_ = false;
  std::uint32_t bits_ = 0;
  std::uint32_t compression_ = kUncompressed;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_bmp_decoder(const ImageSource& source) {
  return std::make_unique<BmpDecoder>(source);
}

}  // namespace vlm::loaders
