#include <webp/decode.h>
#include <webp/demux.h>

#include <new>

#include "base/cancellation.h"
#include "loaders/image/bytes.h"
#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {
namespace {

/// A view of the file's own bytes, empty if it has no such chunk.
std::span<const std::byte> find_chunk(const WebPDemuxer* file, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(file, name, 1, &found) == 0) return {};
  const auto bytes = std::as_bytes(std::span(found.chunk.bytes, found.chunk.size));
  WebPDemuxReleaseChunkIterator(&found);
  return bytes;
}

Orientation read_orientation(const WebPDemuxer* file) {
  return orientation_from_metadata(find_chunk(file, "EXIF"), text_at(find_chunk(file, "XMP "), 0));
}

/// Feeds the decoder about a megapixel's worth of bytes at a time, so that it can be cancelled.
void decode_frame(const WebPData& frame, MatrixView<std::uint8_t> rgba) {
  constexpr Index kStepBytes = 4 << 20;
  const Index size = rgba.stride * (rgba.rows - 1) + rgba.cols;
  const Owned<WebPIDecoder, WebPIDelete> decoder(
      WebPINewRGB(MODE_RGBA, rgba.data, size, static_cast<int>(rgba.stride)));
  if (!decoder) throw std::bad_alloc();

  const Index steps = ceil_div(size, kStepBytes);
  VP8StatusCode status = VP8_STATUS_SUSPENDED;
  for (Index step = 1; step <= steps && status == VP8_STATUS_SUSPENDED; ++step) {
    throw_if_cancelled();
    status = WebPIUpdate(decoder.get(), frame.bytes, ceil_div(Index(frame.size) * step, steps));
  }
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status != VP8_STATUS_OK) fail_damaged(ImageFormat::WebP, "its pixels cannot be decoded");
}

class WebPDecoder final : public ImageDecoder {
 public:
  explicit WebPDecoder(const ImageSource& source)
      : data_{reinterpret_cast<const std::uint8_t*>(source.bytes.data()), source.bytes.size()} {}

  ImageHeader read_header() override {
    file_.reset(WebPDemux(&data_));
    if (!file_) fail_damaged(ImageFormat::WebP, "its chunks are incomplete");
    header_ = {WebPDemuxGetI(file_.get(), WEBP_FF_CANVAS_WIDTH),
               WebPDemuxGetI(file_.get(), WEBP_FF_CANVAS_HEIGHT), read_orientation(file_.get())};
    return header_;
  }

  // A still picture is an animation of one frame. WebPDemux() has checked that frames lie within
  // the canvas, and around the first it is transparent.
  void read_pixels(Canvas& canvas) override {
    constexpr Index kPixel = bytes_per_pixel(PixelLayout::Rgba);
    WebPIterator frame;
    if (WebPDemuxGetFrame(file_.get(), 1, &frame) == 0) {
      fail_damaged(ImageFormat::WebP, "it has no frames");
    }
    const Owned<WebPIterator, WebPDemuxReleaseIterator> owner(&frame);
    Buffer<std::uint8_t> storage(header_.height * header_.width * kPixel);
    const MatrixView<std::uint8_t> rgba{storage.data(), header_.height, header_.width * kPixel};
    decode_frame(frame.fragment, rgba.slice_rows(frame.y_offset, frame.height)
                                     .slice_cols(frame.x_offset * kPixel, frame.width * kPixel));
    canvas.append(rgba, PixelLayout::Rgba);
  }

 private:
  WebPData data_;
  Owned<WebPDemuxer, WebPDemuxDelete> file_;
  ImageHeader header_;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_webp_decoder(const ImageSource& source) {
  return std::make_unique<WebPDecoder>(source);
}

}  // namespace vlm::loaders
