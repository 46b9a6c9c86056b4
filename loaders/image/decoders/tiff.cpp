#include <algorithm>
#include <bit>
#include <optional>

#include "loaders/image/decoders/decoder.h"
#include "loaders/image/decoders/tiff_file.h"
#include "loaders/image/decoders/tiff_samples.h"

namespace vlm::loaders {
namespace {

class TiffDecoder final : public ImageDecoder {
 public:
  explicit TiffDecoder(const ImageSource& source) : file_(source.bytes), page_(source.page) {}

  ImageHeader read_header() override {
    if (is_camera_raw()) fail_unsupported(ImageFormat::CameraRaw);
    int pages = 0;
    file_.require([&] {
      pages = static_cast<int>(TIFFNumberOfDirectories(file_.get()));
      return pages > 0;
    });
    if (page_ < 0 || page_ >= pages) return {.pages = pages};
    if (page_ > 0 && TIFFSetDirectory(file_.get(), page_) == 0) {
      fail_damaged(ImageFormat::Tiff, "the page's header cannot be read");
    }
    width_ = file_.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH);
    height_ = file_.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH);
    choose_conversion();
    return {width_, height_, read_orientation(), pages};
  }

  void read_pixels(Canvas& canvas) override {
    if (!samples_) {
      read_ycbcr(canvas);
    } else if (has_huge_strips(*samples_)) {
      read_lines(*samples_, canvas);
    } else {
      read_blocks(*samples_, canvas);
    }
  }

 private:
  /// Most raw formats are TIFF files whose first picture is only a thumbnail.
  bool is_camera_raw() const {
    std::uint16_t children = 0;
    const toff_t* offsets = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_SUBIFD, &children, &offsets);
    const bool thumbnail =
        (file_.tag<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0;
    return (thumbnail && children > 0) ||
           file_.tag<const std::uint8_t*>(TIFFTAG_DNGVERSION) != nullptr;
  }

  std::uint16_t orientation_tag() const { return file_.tag<std::uint16_t>(TIFFTAG_ORIENTATION); }

  Orientation read_orientation() const {
    std::uint16_t tag = 0;
    if (TIFFGetField(file_.get(), TIFFTAG_ORIENTATION, &tag) != 0) return orientation_from_tag(tag);
    std::uint32_t size = 0;
    const char* xmp = nullptr;
    TIFFGetField(file_.get(), TIFFTAG_XMLPACKET, &size, &xmp);
    return orientation_from_metadata({}, {xmp, size});
  }

  void choose_conversion() {
    const auto compression = file_.tag<std::uint16_t>(TIFFTAG_COMPRESSION);
    if (TIFFIsCODECConfigured(compression) == 0) {
      fail_unsupported(ImageFormat::Tiff, "a compression that this libtiff lacks");
    }
    const auto photometric = file_.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE);
    if (photometric != PHOTOMETRIC_YCBCR) samples_.emplace(file_, photometric);
  }

  /// libtiff is faster on a whole strip, but cannot be cancelled inside one.
  bool has_huge_strips(const TiffSamples& samples) const {
    constexpr tmsize_t kHugeStripBytes = 4 << 20;
    return TIFFIsTiled(file_.get()) == 0 && samples.planes() == 1 &&
           TIFFStripSize(file_.get()) > kHugeStripBytes;
  }

  void read_lines(TiffSamples& samples, Canvas& canvas) {
    const Index line_bytes = width_ * bytes_per_pixel(samples.layout());
    Buffer<std::uint8_t> stored(TIFFScanlineSize(file_.get()));
    Buffer<std::uint8_t> pixels(Canvas::kBandLines * line_bytes);
    for (Index top = 0; top < height_; top += Canvas::kBandLines) {
      const MatrixView<std::uint8_t> band{pixels.data(),
                                          std::min(Canvas::kBandLines, height_ - top), line_bytes};
      for (Index y = 0; y < band.rows; ++y) {
        file_.require([&] { return TIFFReadScanline(file_.get(), stored.data(), top + y) > 0; });
        samples.unpack(stored.data(), 0, width_, band.row(y));
      }
      canvas.append(band, samples.layout());
    }
  }

  /// A strip is a tile as wide as the page.
  void read_blocks(TiffSamples& samples, Canvas& canvas) {
    TIFF* tiff = file_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const Index block_width = tiled ? file_.tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    const Index block_height = std::min<Index>(
        file_.tag<std::uint32_t>(tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP), height_);
    check_image_size(block_width, block_height);
    const Index block_stride = tiled ? TIFFTileRowSize(tiff) : TIFFScanlineSize(tiff);
    const Index pixel_bytes = bytes_per_pixel(samples.layout());
    Buffer<std::uint8_t> block(block_height * block_stride);
    Buffer<std::uint8_t> pixels(block_height * width_ * pixel_bytes);

    for (Index top = 0; top < height_; top += block_height) {
      const MatrixView<std::uint8_t> band{pixels.data(), std::min(block_height, height_ - top),
                                          width_ * pixel_bytes};
      for (Index left = 0; left < width_; left += block_width) {
        for (int plane = 0; plane < samples.planes(); ++plane) {
          read_block(left, top, plane, block.data(), band.rows * block_stride);
          for (Index y = 0; y < band.rows; ++y) {
            samples.unpack(block.data() + y * block_stride, plane,
                           std::min(block_width, width_ - left), band.row(y) + left * pixel_bytes);
          }
        }
      }
      canvas.append(band, samples.layout());
    }
  }

  void read_block(Index left, Index top, int plane, std::uint8_t* out, Index size) {
    TIFF* tiff = file_.get();
    file_.require([&] {
      const tmsize_t read =
          TIFFIsTiled(tiff) != 0
              ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), out, size)
              : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), out, size);
      return size > 0 && read == size;
    });
  }

  /// libtiff converts YCbCr. Asking for the page's own orientation keeps it as stored.
  void read_ycbcr(Canvas& canvas) {
    static_assert(std::endian::native == std::endian::little, "libtiff packs red in the low byte");
    Buffer<std::uint32_t> pixels(width_ * height_);
    file_.require([&] {
      return TIFFReadRGBAImageOriented(file_.get(), width_, height_, pixels.data(),
                                       orientation_tag(), /*stop on error*/ 1) != 0;
    });
    canvas.append({reinterpret_cast<const std::uint8_t*>(pixels.data()), height_, 4 * width_},
                  PixelLayout::Rgba);
  }

  TiffFile file_;
  int page_;
  Index width_ = 0;
  Index height_ = 0;
  std::optional<TiffSamples> samples_;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_tiff_decoder(const ImageSource& source) {
  return std::make_unique<TiffDecoder>(source);
}

}  // namespace vlm::loaders
