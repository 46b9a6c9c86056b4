#include "loaders/image/image.h"

#include "base/error.h"

namespace vlm::loaders {

void check_image_size(Index width, Index height) {
  if (width < 1 || height < 1) {
    fail(ErrorCode::BadImage, "the image is empty: {}x{} pixels", width, height);
  }
  if (width > kMaxImageSide || height > kMaxImageSide || width * height > kMaxImagePixels) {
    fail(ErrorCode::LimitExceeded,
         "the image is {}x{} pixels, past the limit of {} megapixels or {} pixels a side; "
         "scale it down",
         width, height, kMaxImagePixels / 1'000'000, kMaxImageSide);
  }
}

Image::Image(Index width, Index height) : width_(width), height_(height) {
  check_image_size(width, height);
  samples_ = Buffer<std::uint8_t>(width * height * kChannels);
}

Image::Image(const std::uint8_t* data, Index width, Index height, Index stride, PixelLayout layout)
    : Image(width, height) {
  const Index line_bytes = width * bytes_per_pixel(layout);
  if (stride < line_bytes) {
    fail(ErrorCode::InvalidArgument, "the image's stride is {} bytes, but a line takes {}", stride,
         line_bytes);
  }
  convert_to_rgb({data, height, line_bytes, stride}, layout, mutable_pixels());
}

}  // namespace vlm::loaders
