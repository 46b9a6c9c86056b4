#include "loaders/image/pixel_layout.h"

#include <algorithm>

#include "base/cancellation.h"

namespace vlm::loaders {
namespace {

constexpr unsigned kFull = 255;

/// The product of two fractions of 255, to the nearest.
unsigned multiply(unsigned a, unsigned b) { return (a * b + kFull / 2) / kFull; }

unsigned over_white(unsigned color, unsigned alpha) {
  return multiply(color, alpha) + kFull - alpha;
}

unsigned premultiplied_over_white(unsigned color, unsigned alpha) {
  return alpha == 0 ? kFull : over_white(std::min(color * kFull / alpha, kFull), alpha);
}

unsigned light_left_by(unsigned ink, unsigned black) {
  return multiply(kFull - ink, kFull - black);
}

/// Takes the samples at these places in each pixel.
template <Index kStep, int kRed, int kGreen, int kBlue>
void pick(const std::uint8_t* in, std::uint8_t* out, Index pixels) {
  for (Index x = 0; x < pixels; ++x, in += kStep, out += 3) {
    out[0] = in[kRed];
    out[1] = in[kGreen];
    out[2] = in[kBlue];
  }
}

/// Makes each channel from its own sample and the fourth. Red's is the first or the third.
template <unsigned (*kMix)(unsigned, unsigned), int kRed = 0>
void mix_with_fourth(const std::uint8_t* in, std::uint8_t* out, Index pixels) {
  for (Index x = 0; x < pixels; ++x, in += 4, out += 3) {
    const unsigned fourth = in[3];
    out[0] = kMix(in[kRed], fourth);
    out[1] = kMix(in[1], fourth);
    out[2] = kMix(in[2 - kRed], fourth);
  }
}

void convert_line(const std::uint8_t* in, PixelLayout layout, std::uint8_t* out, Index pixels) {
  using enum PixelLayout;
  switch (layout) {
    case Rgb: std::copy_n(in, 3 * pixels, out); break;
    case Rgbx: pick<4, 0, 1, 2>(in, out, pixels); break;
    case Rgba: mix_with_fourth<over_white>(in, out, pixels); break;
    case PremultipliedRgba: mix_with_fourth<premultiplied_over_white>(in, out, pixels); break;
    case Bgr: pick<3, 2, 1, 0>(in, out, pixels); break;
    case Bgrx: pick<4, 2, 1, 0>(in, out, pixels); break;
    case Bgra: mix_with_fourth<over_white, 2>(in, out, pixels); break;
    case PremultipliedBgra: mix_with_fourth<premultiplied_over_white, 2>(in, out, pixels); break;
    case Gray: pick<1, 0, 0, 0>(in, out, pixels); break;
    case Cmyk: mix_with_fourth<light_left_by>(in, out, pixels); break;
    case InvertedCmyk: mix_with_fourth<multiply>(in, out, pixels); break;
  }
}

}  // namespace

void convert_to_rgb(MatrixView<const std::uint8_t> lines, PixelLayout layout,
                    MatrixView<std::uint8_t> rgb) {
  for (Index y = 0; y < rgb.rows; ++y) {
    throw_if_cancelled();
    convert_line(lines.row(y), layout, rgb.row(y), rgb.cols / 3);
  }
}

}  // namespace vlm::loaders
