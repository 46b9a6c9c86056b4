#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "base/integers.h"
#include "loaders/image/canvas.h"
#include "loaders/image/format.h"
#include "loaders/image/orientation.h"

namespace vlm::loaders {

/// One page of a file whose bytes outlive the decoder.
struct ImageSource {
  std::span<const std::byte> bytes;
  ImageFormat format;
  int page;
};

/// A page as it is stored.
struct ImageHeader {
  Index width = 0;
  Index height = 0;
  Orientation orientation;
  int pages = 1;
};

class ImageDecoder {
 public:
  ImageDecoder() = default;
  ImageDecoder(const ImageDecoder&) = delete;
  ImageDecoder& operator=(const ImageDecoder&) = delete;
  virtual ~ImageDecoder() = default;

  /// Called first. It allocates nothing in proportion to the picture, whose size is unchecked.
  virtual ImageHeader read_header() = 0;
  /// Appends every line, or throws.
  virtual void read_pixels(Canvas& canvas) = 0;
};

std::unique_ptr<ImageDecoder> make_bmp_decoder(const ImageSource& source);
std::unique_ptr<ImageDecoder> make_gif_decoder(const ImageSource& source);
std::unique_ptr<ImageDecoder> make_heif_decoder(const ImageSource& source);
std::unique_ptr<ImageDecoder> make_jpeg_decoder(const ImageSource& source);
std::unique_ptr<ImageDecoder> make_png_decoder(const ImageSource& source);
std::unique_ptr<ImageDecoder> make_tiff_decoder(const ImageSource& source);
std::unique_ptr<ImageDecoder> make_webp_decoder(const ImageSource& source);

inline constexpr const char* kEndsEarly = "the file ends early";

/// `detail` is the codec's own account. A codec is cancelled by denying it its input, which it
/// takes for damage, so after a cancellation this throws Cancelled instead.
[[noreturn]] void fail_damaged(ImageFormat format, std::string_view detail);
/// `feature` completes "images with ...".
[[noreturn]] void fail_unsupported(ImageFormat format, std::string_view feature);
[[noreturn]] void fail_unsupported(ImageFormat format);

/// Owns a C library's object.
template <auto kRelease>
struct Releaser {
  void operator()(auto* object) const { kRelease(object); }
};
template <class T, auto kRelease>
using Owned = std::unique_ptr<T, Releaser<kRelease>>;

}  // namespace vlm::loaders
