#include <vector>

#include "loaders/image/bytes.h"
#include "loaders/image/decoders/stb.h"

namespace vlm::loaders {
namespace {

constexpr std::size_t kWidthField = 6;
constexpr std::size_t kHeightField = 8;
constexpr std::size_t kBackgroundField = 11;
constexpr std::size_t kHeaderBytes = 13;

class GifDecoder final : public ImageDecoder {
 public:
  explicit GifDecoder(const ImageSource& source) : bytes_(source.bytes) {}

  ImageHeader read_header() override {
    if (bytes_.size() < kHeaderBytes) fail_damaged(ImageFormat::Gif, kEndsEarly);
    header_ = {integer_at(bytes_, kWidthField, 2, std::endian::little),
               integer_at(bytes_, kHeightField, 2, std::endian::little)};
    return header_;
  }

  void read_pixels(Canvas& canvas) override {
    // Around a small first frame stb_image paints the background with red and blue swapped. With
    // colour 0 it leaves that area transparent, as browsers do.
    std::vector<std::byte> file(bytes_.begin(), bytes_.end());
    file.at(kBackgroundField) = std::byte{0};
    decode_with_stb(file, ImageFormat::Gif, header_, canvas);
  }

 private:
  std::span<const std::byte> bytes_;
  ImageHeader header_;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_gif_decoder(const ImageSource& source) {
  return std::make_unique<GifDecoder>(source);
}

}  // namespace vlm::loaders
