#include <png.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "base/cancellation.h"
#include "loaders/image/decoders/decoder.h"
#include "loaders/image/decoders/error_trap.h"
#include "loaders/image/decoders/png_metadata.h"

namespace vlm::loaders {
namespace {

class PngDecoder final : public ImageDecoder {
 public:
  explicit PngDecoder(const ImageSource& source)
      : bytes_(source.bytes), unread_(source.bytes), trap_(source.format) {}
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  ImageHeader read_header() override {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap_, on_error, on_warning);
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    trap_.run([&] {
      png_set_read_fn(png_, &unread_, on_read);
      // The caller's limits give a clearer message.
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Skips text and colour profiles, which would be inflated for nothing.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
    return {png_get_image_width(png_, info_), png_get_image_height(png_, info_),
            read_png_orientation(bytes_)};
  }

  void read_pixels(Canvas& canvas) override {
    int passes = 1;
    trap_.run([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_gray_to_rgb(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const PixelLayout layout =
        png_get_channels(png_, info_) == 4 ? PixelLayout::Rgba : PixelLayout::Rgb;
    const Index height = png_get_image_height(png_, info_);
    const Index line_bytes = png_get_image_width(png_, info_) * bytes_per_pixel(layout);

    // Each pass of an interlaced picture spans all of its lines.
    const Index band_lines = passes > 1 ? height : std::min(Canvas::kBandLines, height);
    Buffer<std::uint8_t> storage(band_lines * line_bytes);
    for (Index first = 0; first < height; first += band_lines) {
      const MatrixView<std::uint8_t> band{storage.data(), std::min(band_lines, height - first),
                                          line_bytes};
      trap_.run([&] {
        for (int pass = 0; pass < passes; ++pass) {
          for (Index y = 0; y < band.rows; ++y) png_read_row(png_, band.row(y), nullptr);
        }
      });
      canvas.append(band, layout);
    }
  }

 private:
  static void on_read(png_structp png, png_bytep out, std::size_t size) {
    auto& unread = *static_cast<std::span<const std::byte>*>(png_get_io_ptr(png));
    if (size > unread.size() || CancellationScope::is_cancelled()) png_error(png, kEndsEarly);
    std::memcpy(out, unread.data(), size);
    unread = unread.subspan(size);
  }

  static void on_error(png_structp png, const char* message) {
    static_cast<ErrorTrap*>(png_get_error_ptr(png))->spring(message);
  }

  static void on_warning(png_structp /*png*/, const char* /*message*/) {}

  std::span<const std::byte> bytes_;
  std::span<const std::byte> unread_;
  ErrorTrap trap_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_png_decoder(const ImageSource& source) {
  return std::make_unique<PngDecoder>(source);
}

}  // namespace vlm::loaders
