#include "loaders/image/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "kernels/image/resample.h"

namespace vlm::loaders {
namespace {

// The order of the floating-point operations here decides how weights round, and so the pixels.

double bicubic(double x) {
  x = std::abs(x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

double sinc(double x) {
  x *= std::numbers::pi;
  return x == 0 ? 1 : std::sin(x) / x;
}

double lanczos(double x) { return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0; }

/// The taps that take one axis from `from` pixels to `to`.
class AxisFilter {
 public:
  AxisFilter(Index from, Index to, Filter filter) {
    const auto curve = filter == Filter::Bicubic ? bicubic : lanczos;
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = std::max(scale, 1.0);
    const double reach = (filter == Filter::Bicubic ? 2 : 3) * stretch;
    const Index most_taps = 2 * static_cast<Index>(std::ceil(reach)) + 1;
    weights_ = Buffer<std::int32_t>(to * most_taps);
    taps_.reserve(to);

    std::vector<double> values;
    for (Index i = 0; i < to; ++i) {
      const double center = (i + 0.5) * scale;
      const Index first = std::max<Index>(static_cast<Index>(std::floor(center - reach + 0.5)), 0);
      const Index end = std::min(static_cast<Index>(std::floor(center + reach + 0.5)), from);
      values.clear();
      for (Index j = first; j < end; ++j) {
        values.push_back(curve((j - center + 0.5) * (1 / stretch)));
      }

      const double sum = std::accumulate(values.begin(), values.end(), 0.0);
      std::int32_t* weights = weights_.data() + i * most_taps;
      std::ranges::transform(values, weights, [&](double value) {
        return std::lround(value / sum * (1 << kernels::kTapWeightBits));
      });
      taps_.push_back({first, end - first, weights});
    }
  }

  std::span<const kernels::Taps> taps() const { return taps_; }

 private:
  Buffer<std::int32_t> weights_;
  std::vector<kernels::Taps> taps_;
};

Image resize_width(const Image& image, Index width, Filter filter) {
  Image resized(width, image.height());
  kernels::resample_horizontally(kernels::default_isa().table, image.pixels(),
                                 AxisFilter(image.width(), width, filter).taps(),
                                 resized.mutable_pixels());
  return resized;
}

Image resize_height(const Image& image, Index height, Filter filter) {
  Image resized(image.width(), height);
  kernels::resample_vertically(kernels::default_isa().table, image.pixels(),
                               AxisFilter(image.height(), height, filter).taps(),
                               resized.mutable_pixels());
  return resized;
}

}  // namespace

Image resize(const Image& image, Index width, Index height, Filter filter) {
  check_image_size(width, height);
  const Index width_lost = image.width() - width;
  const Index height_lost = image.height() - height;
  if (width_lost == 0 && height_lost == 0) {
    return {image.pixels().data, width, height, image.pixels().stride, PixelLayout::Rgb};
  }
  if (height_lost == 0) return resize_width(image, width, filter);
  if (width_lost == 0) return resize_height(image, height, filter);
  // Each pass rounds to 8 bits, so their order shows in the pixels. This is Pillow 13's rule.
  if (height_lost > std::max<Index>(0, 2 * width_lost)) {
    return resize_width(resize_height(image, height, filter), width, filter);
  }
  return resize_height(resize_width(image, width, filter), height, filter);
}

}  // namespace vlm::loaders
