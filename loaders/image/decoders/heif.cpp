#include <libheif/heif.h>

#include <mutex>

#include "base/error.h"
#include "loaders/image/decoders/decoder.h"

namespace vlm::loaders {
namespace {

/// HEIC and AVIF. The container states the rotation, mirroring and crop, and libheif applies them.
/// An EXIF orientation only repeats that, and must not be applied again.
class HeifDecoder final : public ImageDecoder {
 public:
  explicit HeifDecoder(const ImageSource& source) : source_(source) {
    static std::once_flag initialized;
    std::call_once(initialized, heif_init, nullptr);
    context_.reset(heif_context_alloc());
  }

  ImageHeader read_header() override {
    check(heif_context_read_from_memory_without_copy(context_.get(), source_.bytes.data(),
                                                     source_.bytes.size(), nullptr));
    heif_image_handle* primary = nullptr;
    check(heif_context_get_primary_image_handle(context_.get(), &primary));
    handle_.reset(primary);
    return {heif_image_handle_get_width(primary), heif_image_handle_get_height(primary)};
  }

  void read_pixels(Canvas& canvas) override {
    const Owned<heif_decoding_options, heif_decoding_options_free> options(
        heif_decoding_options_alloc());
    options->convert_hdr_to_8bit = 1;
    // dav1d, libheif's first choice, reports damage on stderr.
    if (source_.format == ImageFormat::Avif) options->decoder_id = "aom";

    const PixelLayout layout = pixel_layout();
    const heif_chroma chroma =
        layout == PixelLayout::Rgb ? heif_chroma_interleaved_RGB : heif_chroma_interleaved_RGBA;
    heif_image* image = nullptr;
    check(heif_decode_image(handle_.get(), &image, heif_colorspace_RGB, chroma, options.get()));
    const Owned<heif_image, heif_image_release> owner(image);

    const Index width = heif_image_get_width(image, heif_channel_interleaved);
    const Index height = heif_image_get_height(image, heif_channel_interleaved);
    if (width != heif_image_handle_get_width(handle_.get()) ||
        height != heif_image_handle_get_height(handle_.get())) {
      fail_damaged(source_.format, "its pixels differ in size from its header");
    }
    int stride = 0;
    const std::uint8_t* lines =
        heif_image_get_plane_readonly(image, heif_channel_interleaved, &stride);
    canvas.append({lines, height, width * bytes_per_pixel(layout), stride}, layout);
  }

 private:
  PixelLayout pixel_layout() const {
    if (heif_image_handle_has_alpha_channel(handle_.get()) == 0) return PixelLayout::Rgb;
    return heif_image_handle_is_premultiplied_alpha(handle_.get()) != 0
               ? PixelLayout::PremultipliedRgba
               : PixelLayout::Rgba;
  }

  void check(const heif_error& error) const {
    if (error.code == heif_error_Ok) return;
    if (error.subcode == heif_suberror_Security_limit_exceeded) {
      fail(ErrorCode::LimitExceeded, "the {} image is past libheif's limits; scale it down",
           format_name(source_.format));
    }
    if (error.code == heif_error_Unsupported_feature) {
      fail_unsupported(source_.format, "a codec or feature that this libheif lacks");
    }
    fail_damaged(source_.format, error.message);
  }

  ImageSource source_;
  Owned<heif_context, heif_context_free> context_;
  Owned<heif_image_handle, heif_image_handle_release> handle_;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_heif_decoder(const ImageSource& source) {
  return std::make_unique<HeifDecoder>(source);
}

}  // namespace vlm::loaders
