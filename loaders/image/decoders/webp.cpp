#include <webp/demux.h>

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

class WebPDecoder final : public ImageDecoder {
 public:
  explicit WebPDecoder(const ImageSource& source)
      : data_{reinterpret_cast<const std::uint8_t*>(source.bytes.data()), source.bytes.size()} {}

  ImageHeader read_header() override {
    const Owned<WebPDemuxer, WebPDemuxDelete> file(WebPDemux(&data_));
    if (!file) fail_damaged(ImageFormat::WebP, "its chunks are incomplete");
    header_ = {WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH),
               WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT), read_orientation(file.get())};
    return header_;
  }

  // To this API a still picture is an animation of one frame.
  void read_pixels(Canvas& canvas) override {
    const Owned<WebPAnimDecoder, WebPAnimDecoderDelete> frames(WebPAnimDecoderNew(&data_, nullptr));
    std::uint8_t* rgba = nullptr;
    int timestamp = 0;
    if (!frames || WebPAnimDecoderGetNext(frames.get(), &rgba, &timestamp) == 0) {
      fail_damaged(ImageFormat::WebP, "its pixels cannot be decoded");
    }
    canvas.append({rgba, header_.height, header_.width * bytes_per_pixel(PixelLayout::Rgba)},
                  PixelLayout::Rgba);
  }

 private:
  WebPData data_;
  ImageHeader header_;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_webp_decoder(const ImageSource& source) {
  return std::make_unique<WebPDecoder>(source);
}

}  // namespace vlm::loaders
