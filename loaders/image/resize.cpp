#include "loaders/image/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <vector>

#include "base/cancellation.h"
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

/// torchvision keeps weights in 16 bits, with as many after the point as the largest allows.
int short_weight_bits(double largest) {
  int bits = 0;
  while (bits < kernels::kTapWeightBits && std::lround(std::ldexp(largest, bits + 1)) < 1 << 15) {
    ++bits;
  }
  return bits;
}

/// The taps that take one axis from `from` pixels to `to`.
class AxisFilter {
 public:
  AxisFilter(Index from, Index to, Filter filter) {
    const auto curve = filter == Filter::Lanczos ? lanczos : bicubic;
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = std::max(scale, 1.0);
    const double reach = (filter == Filter::Lanczos ? 3 : 2) * stretch;
    const Index most_taps = 2 * static_cast<Index>(std::ceil(reach)) + 1;
    weights_ = Buffer<std::int32_t>(to * most_taps);
    taps_.reserve(to);

    std::vector<double> exact(to * most_taps);
    for (Index i = 0; i < to; ++i) {
      const double center = (i + 0.5) * scale;
      const Index first = std::max<Index>(static_cast<Index>(std::floor(center - reach + 0.5)), 0);
      const Index end = std::min(static_cast<Index>(std::floor(center + reach + 0.5)), from);
      const std::span values = std::span(exact).subspan(i * most_taps, end - first);
      for (Index j = first; j < end; ++j) {
        values[j - first] = curve((j - center + 0.5) * (1 / stretch));
      }
      const double sum = std::accumulate(values.begin(), values.end(), 0.0);
      for (double& value : values) value /= sum;
      taps_.push_back({first, end - first, weights_.data() + i * most_taps});
    }

    const int bits = filter == Filter::TorchBicubic ? short_weight_bits(std::ranges::max(exact))
                                                    : kernels::kTapWeightBits;
    std::ranges::transform(exact, weights_.data(), [&](double value) {
      return std::lround(value * (1 << bits)) * (1 << (kernels::kTapWeightBits - bits));
    });
  }

  std::span<const kernels::Taps> taps() const { return taps_; }

 private:
  Buffer<std::int32_t> weights_;
  std::vector<kernels::Taps> taps_;
};

/// Cuts the lines of `to` into bands of a few milliseconds' work, each a multiple of `step` lines.
void for_each_band(const Image& from, const Image& to, Index step,
                   FunctionRef<void(Index first, Index lines)> make_band) {
  constexpr Index kBandPixels = Index{1} << 23;
  const Index pixels = from.width() * from.height() + to.width() * to.height();
  const Index band = round_up(ceil_div(to.height() * kBandPixels, pixels), step);
  for (Index first = 0; first < to.height(); first += band) {
    throw_if_cancelled();
    make_band(first, std::min(band, to.height() - first));
  }
}

Image resize_width(const Image& image, Index width, Filter filter) {
  Image resized(width, image.height());
  const AxisFilter axis(image.width(), width, filter);
  constexpr Index kStripLines = 64;  // The most that the kernel transposes at once.
  for_each_band(image, resized, kStripLines, [&](Index first, Index lines) {
    kernels::resample_horizontally(kernels::default_isa().table,
                                   image.pixels().slice_rows(first, lines), axis.taps(),
                                   resized.mutable_pixels().slice_rows(first, lines));
  });
  return resized;
}

Image resize_height(const Image& image, Index height, Filter filter) {
  Image resized(image.width(), height);
  const AxisFilter axis(image.height(), height, filter);
  for_each_band(image, resized, 1, [&](Index first, Index lines) {
    kernels::resample_vertically(kernels::default_isa().table, image.pixels(),
                                 axis.taps().subspan(first, lines),
                                 resized.mutable_pixels().slice_rows(first, lines));
  });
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
  if (filter != Filter::TorchBicubic && height_lost > std::max<Index>(0, 2 * width_lost)) {
    return resize_width(resize_height(image, height, filter), width, filter);
  }
  return resize_height(resize_width(image, width, filter), height, filter);
}

}  // namespace vlm::loaders
