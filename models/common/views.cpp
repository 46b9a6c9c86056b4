#include "models/common/views.h"

#include <algorithm>

#include "base/error.h"

namespace vlm::models {

void check_plan_request(Size image, const ImageOptions& options, Index most_ratio) {
  loaders::check_image_size(image.width, image.height);
  const auto [short_side, long_side] = std::minmax(image.width, image.height);
  if (long_side > most_ratio * short_side) {
    fail(ErrorCode::LimitExceeded,
         "the image is {}x{}, more than {} times as long as it is wide; crop it", image.width,
         image.height, most_ratio);
  }
  if (options.max_slices && (*options.max_slices < 1 || *options.max_slices > kMaxSlices)) {
    fail(ErrorCode::InvalidArgument, "the number of slices must be from 1 to {}, not {}",
         kMaxSlices, *options.max_slices);
  }
}

Index limit_whole_image(const ImageOptions& options, Index most_tokens) {
  constexpr Index kTokensPerSlice = 256;
  return options.max_slices ? std::min(most_tokens, *options.max_slices * kTokensPerSlice)
                            : most_tokens;
}

void refuse_downsample(const ImageOptions& options) {
  if (!options.downsample) return;
  fail(ErrorCode::InvalidArgument,
       "this model has no choice of 4x or 16x downsampling; leave out the option");
}

void append_slices(const loaders::Image& sheet, Size grid, std::vector<loaders::Image>& views) {
  const Size slice{sheet.width() / grid.width, sheet.height() / grid.height};
  const auto pixels = sheet.pixels();
  for (Index y = 0; y < sheet.height(); y += slice.height) {
    for (Index x = 0; x < sheet.width(); x += slice.width) {
      views.emplace_back(pixels.row(y) + x * loaders::Image::kChannels, slice.width, slice.height,
                         pixels.stride, loaders::PixelLayout::Rgb);
    }
  }
}

std::string repeat(std::string_view text, Index count) {
  std::string repeated;
  for (Index index = 0; index < count; ++index) repeated += text;
  return repeated;
}

}  // namespace vlm::models
