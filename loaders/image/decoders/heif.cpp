#include <libheif/heif.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/cancellation.h"
#include "base/error.h"
#include "loaders/image/bytes.h"
#include "loaders/image/decoders/decoder.h"
#include "loaders/image/decoders/heif_boxes.h"
#include "loaders/image/decoders/hevc.h"

namespace vlm::loaders {
namespace {

/// libheif has no way to cancel, but it asks for each tile of a grid just before decoding it.
struct Input {
  std::span<const std::byte> bytes;
  std::int64_t position = 0;
  /// Tiles are decoded on libheif's own threads.
  const FunctionRef<bool()>* cancelled = CancellationScope::current();

  bool is_cancelled() const { return cancelled != nullptr && (*cancelled)(); }
  static Input& of(void* user) { return *static_cast<Input*>(user); }
};

constexpr heif_reader kReader{
    .reader_api_version = 1,
    .get_position = [](void* user) { return Input::of(user).position; },
    .read =
        [](void* out, std::size_t size, void* user) {
          Input& input = Input::of(user);
          if (text_at(input.bytes, input.position).copy(static_cast<char*>(out), size) < size) {
            return 1;
          }
          input.position += static_cast<std::int64_t>(size);
          return 0;
        },
    .seek =
        [](std::int64_t position, void* user) {
          Input& input = Input::of(user);
          if (position < 0 || position > std::ssize(input.bytes)) return 1;
          input.position = position;
          return 0;
        },
    .wait_for_file_size =
        [](std::int64_t size, void* user) {
          const Input& input = Input::of(user);
          return size > std::ssize(input.bytes) || input.is_cancelled()
                     ? heif_reader_grow_status_size_beyond_eof
                     : heif_reader_grow_status_size_reached;
        },
};

/// HEIC and AVIF. The container states the rotation, mirroring and crop, and libheif applies them.
/// An EXIF orientation only repeats that, and must not be applied again.
class HeifDecoder final : public ImageDecoder {
 public:
  explicit HeifDecoder(const ImageSource& source) : source_(source), input_{source.bytes} {
    static std::once_flag initialized;
    std::call_once(initialized, heif_init, nullptr);
    context_.reset(heif_context_alloc());
  }

  ImageHeader read_header() override {
    check(heif_context_read_from_reader(context_.get(), &kReader, &input_, nullptr));
    heif_image_handle* primary = nullptr;
    check(heif_context_get_primary_image_handle(context_.get(), &primary));
    handle_.reset(primary);
    return {heif_image_handle_get_width(primary), heif_image_handle_get_height(primary),
            read_orientation()};
  }

  void read_pixels(Canvas& canvas) override {
    visit_hevc_units(source_.bytes, [&](std::span<const std::byte> unit) {
      if (is_impossible_hevc_sequence(unit)) {
        fail_damaged(source_.format, "its blocks have impossible sizes");
      }
    });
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
  /// Pillow turns an AVIF by its XMP data, if neither the container nor EXIF data says otherwise.
  Orientation read_orientation() const {
    if (source_.format != ImageFormat::Avif || heif_turns_pictures(source_.bytes)) return {};
    const std::vector<std::byte> xmp = read_metadata("mime");
    const std::vector<std::byte> block = read_metadata("Exif");
    const std::size_t start = std::size_t{4} + integer_at(block, 0, 4, std::endian::big);
    if (has_exif_orientation(std::span(block).subspan(std::min(start, block.size())))) return {};
    return orientation_from_metadata({}, text_at(xmp, 0));
  }

  /// The first block of this type, or nothing.
  std::vector<std::byte> read_metadata(const char* type) const {
    heif_item_id id = 0;
    if (heif_image_handle_get_list_of_metadata_block_IDs(handle_.get(), type, &id, 1) == 0)
      return {};
    std::vector<std::byte> block(heif_image_handle_get_metadata_size(handle_.get(), id));
    if (!block.empty()) check(heif_image_handle_get_metadata(handle_.get(), id, block.data()));
    return block;
  }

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
  Input input_;
  Owned<heif_context, heif_context_free> context_;
  Owned<heif_image_handle, heif_image_handle_release> handle_;
};

}  // namespace

std::unique_ptr<ImageDecoder> make_heif_decoder(const ImageSource& source) {
  return std::make_unique<HeifDecoder>(source);
}

}  // namespace vlm::loaders
