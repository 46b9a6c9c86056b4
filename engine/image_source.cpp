#include "engine/image_source.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <string>

#include "base/cancellation.h"
#include "engine/arguments.h"
#include "loaders/image/decode.h"

namespace vlm::engine {
namespace {

using enum loaders::PixelLayout;

/// For each vlm_pixel_format.
constexpr std::array kLayouts = {
    Rgb, Rgba, Rgbx, PremultipliedRgba, Bgr, Bgra, Bgrx, PremultipliedBgra, Gray};

using Secret = std::array<std::uint32_t, XXH3_SECRET_DEFAULT_SIZE / sizeof(std::uint32_t)>;

/// With XXH3's published secret, one user could craft an image that has the key of another's.
const Secret& hash_secret() {
  static const Secret kSecret = [] {
    Secret secret;
    std::random_device entropy;
    std::ranges::generate(secret, std::ref(entropy));
    return secret;
  }();
  return kSecret;
}

}  // namespace

template <class Work>
auto ImageSource::naming_file(const Work& work) const {
  try {
    return work();
  } catch (const Error& error) {
    if (!file_) throw;
    fail(error.code(), "{}: {}", file_->path().string(), error.what());
  }
}

ImageSource::ImageSource(const vlm_part& part) : part_(part) {
  switch (part.type) {
    case VLM_PART_IMAGE_PIXELS: measure_pixels(); return;
    case VLM_PART_IMAGE_FILE:
      file_.emplace(std::string(static_cast<const char*>(require(part.data, "a path")), part.size));
      encoded_ = file_->bytes();
      break;
    default:
      if (part.size > 0) require(part.data, "an image's data");
      encoded_ = {static_cast<const std::byte*>(part.data), part.size};
  }
  const loaders::ImageInfo info =
      naming_file([&] { return loaders::probe_image(encoded_, part.page); });
  size_ = {info.width, info.height};
}

ImageKey ImageSource::key(const models::ImageOptions& options) const {
  XXH3_state_t state;
  XXH3_INITSTATE(&state);
  XXH3_128bits_reset_withSecret(&state, hash_secret().data(), sizeof(Secret));
  const std::array<Index, 6> facts = {options.max_slices.value_or(0),
                                      options.downsample.value_or(0),
                                      size_.width,
                                      size_.height,
                                      is_pixels() ? part_.pixel_format : -1,
                                      part_.page};
  XXH3_128bits_update(&state, facts.data(), sizeof facts);
  if (is_pixels()) {
    const auto* first_row = static_cast<const std::byte*>(part_.data);
    for (Index row = 0; row < size_.height; ++row) {
      throw_if_cancelled();
      XXH3_128bits_update(&state, first_row + row * part_.stride, row_bytes());
    }
  } else {
    XXH3_128bits_update(&state, encoded_.data(), encoded_.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.low64, hash.high64};
}

loaders::Image ImageSource::decode() const {
  if (!is_pixels()) return naming_file([&] { return loaders::decode_image(encoded_, part_.page); });
  return {static_cast<const std::uint8_t*>(part_.data), size_.width, size_.height,
          static_cast<Index>(part_.stride), kLayouts[part_.pixel_format]};
}

Index ImageSource::row_bytes() const {
  return size_.width * loaders::bytes_per_pixel(kLayouts[part_.pixel_format]);
}

void ImageSource::measure_pixels() {
  require(part_.data, "an image's data");
  check_range<int>("pixel_format", part_.pixel_format, 0, kLayouts.size() - 1);
  loaders::check_image_size(part_.width, part_.height);
  size_ = {part_.width, part_.height};
  if (part_.stride == 0) part_.stride = row_bytes();
  check_range("an image's stride", part_.stride, row_bytes(), INT32_MAX);
}

}  // namespace vlm::engine
