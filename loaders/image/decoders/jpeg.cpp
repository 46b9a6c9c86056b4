#include <algorithm>
#include <array>
#include <cstdio>  // jpeglib.h needs FILE.

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/cancellation.h"
#include "loaders/image/bytes.h"
#include "loaders/image/decoders/decoder.h"
#include "loaders/image/decoders/error_trap.h"

namespace vlm::loaders {
namespace {

constexpr int kMetadataMarker = JPEG_APP0 + 1;
constexpr std::string_view kXmpPrefix{"http://ns.adobe.com/xap/1.0/\0", 29};
constexpr unsigned kWholeMarker = 0xFFFF;
/// Encoders write about ten. Each costs a pass over the picture, however few bytes it takes.
constexpr int kMaxScans = 256;

class JpegDecoder final : public ImageDecoder {
 public:
  explicit JpegDecoder(const ImageSource& source) : bytes_(source.bytes), trap_(source.format) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  ~JpegDecoder() override { jpeg_destroy_decompress(&jpeg_); }

  ImageHeader read_header() override {
    trap_.run([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const JOCTET*>(bytes_.data()), bytes_.size());
      jpeg_save_markers(&jpeg_, kMetadataMarker, kWholeMarker);
      jpeg_read_header(&jpeg_, TRUE);
      end_marker_optional_ = jpeg_has_multiple_scans(&jpeg_) == FALSE && jpeg_.arith_code == FALSE;
    });
    return {jpeg_.image_width, jpeg_.image_height, read_orientation()};
  }

  void read_pixels(Canvas& canvas) override {
    const bool inks = jpeg_.out_color_space == JCS_CMYK;
    const PixelLayout layout = inks ? PixelLayout::InvertedCmyk : PixelLayout::Rgb;
    if (!inks) jpeg_.out_color_space = JCS_RGB;
    trap_.run([&] { jpeg_start_decompress(&jpeg_); });

    // libjpeg-turbo writes aligned lines past the cache, and the canvas is about to read them.
    constexpr Index kMisalignment = 8;
    const Index line_bytes = jpeg_.output_width * bytes_per_pixel(layout);
    const Index stride = round_up(line_bytes + kMisalignment, kCacheLine) | kCacheLine;
    Buffer<std::uint8_t> storage(Canvas::kBandLines * stride);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      const Index lines =
          std::min<Index>(Canvas::kBandLines, jpeg_.output_height - jpeg_.output_scanline);
      const MatrixView<std::uint8_t> band{storage.data() + kMisalignment, lines, line_bytes,
                                          stride};
      read_band(band);
      canvas.append(band, layout);
    }
  }

 private:
  Orientation read_orientation() const {
    std::span<const std::byte> exif;
    std::string_view xmp;
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const auto data = std::as_bytes(std::span(marker->data, marker->data_length));
      if (exif.empty() && has_exif_prefix(data)) exif = data;
      if (text_at(data, 0).starts_with(kXmpPrefix)) xmp = text_at(data, kXmpPrefix.size());
    }
    return orientation_from_metadata(exif, xmp);
  }

  void read_band(MatrixView<std::uint8_t> band) {
    std::array<JSAMPROW, Canvas::kBandLines> lines{};
    for (Index y = 0; y < band.rows; ++y) lines[y] = band.row(y);
    trap_.run([&] {
      for (Index y = 0; y < band.rows;) y += jpeg_read_scanlines(&jpeg_, &lines[y], band.rows - y);
    });
  }

  /// After most warnings libjpeg makes up the pixels that it lacks. These cost none, and cameras
  /// write files that raise them.
  bool is_harmless(int warning) const {
    switch (warning) {
      case JWRN_ADOBE_XFORM:
      case JWRN_EXTRANEOUS_DATA:
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL: return true;
      case JWRN_JPEG_EOF: return end_marker_optional_;
      default: return false;
    }
  }

  static JpegDecoder& self(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }

  static void on_error(j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    self(jpeg).trap_.spring(message.data());
  }

  static void on_message(j_common_ptr jpeg, int level) {
    const bool is_warning = level < 0;
    if (is_warning && !self(jpeg).is_harmless(jpeg->err->msg_code)) on_error(jpeg);
  }

  static void on_progress(j_common_ptr jpeg) {
    if (self(jpeg).jpeg_.input_scan_number > kMaxScans) self(jpeg).trap_.spring("too many scans");
    if (CancellationScope::is_cancelled()) self(jpeg).trap_.spring(kEndsEarly);
  }

  std::span<const std::byte> bytes_;
  ErrorTrap trap_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  /// A lone Huffman scan raises a warning of its own if it runs out of data.
  bool end_marker_optional_ = false;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_jpeg_decoder(const ImageSource& source) {
  return std::make_unique<JpegDecoder>(source);
}

}  // namespace vlm::loaders
