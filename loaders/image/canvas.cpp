#include "loaders/image/canvas.h"

#include <algorithm>
#include <cstring>

#include "base/cancellation.h"

namespace vlm::loaders {
namespace {

constexpr Index kPixel = Image::kChannels;

/// Packs `count` pixels that lie `step` bytes apart.
void gather_pixels(const std::uint8_t* in, Index step, Index count, std::uint8_t* out) {
  // Four bytes are one move and three are two. The extra byte could cross the end of a buffer only
  // at the first and last pixels.
  std::memcpy(out, in, kPixel);
#pragma GCC unroll 4
  for (Index i = 1; i < count - 1; ++i) std::memcpy(out + i * kPixel, in + i * step, kPixel + 1);
  std::memcpy(out + (count - 1) * kPixel, in + (count - 1) * step, kPixel);
}

}  // namespace

Canvas::Canvas(Index width, Index height, Orientation orientation)
    : image_(width, height), orientation_(orientation) {}

void Canvas::append(MatrixView<const std::uint8_t> lines, PixelLayout layout) {
  if (orientation_ == Orientation{}) {
    convert_to_rgb(lines, layout, image_.mutable_pixels().slice_rows(next_line_, lines.rows));
    next_line_ += lines.rows;
    return;
  }
  const Index line_bytes = lines.cols / bytes_per_pixel(layout) * kPixel;
  for (Index first = 0; first < lines.rows; first += kBandLines) {
    throw_if_cancelled();
    auto band = lines.slice_rows(first, std::min(kBandLines, lines.rows - first));
    if (layout != PixelLayout::Rgb) {
      const MatrixView<std::uint8_t> rgb{converted_.reserve(band.rows * line_bytes), band.rows,
                                         line_bytes};
      convert_to_rgb(band, layout, rgb);
      band = rgb;
    }
    place(band);
    next_line_ += band.rows;
  }
}

void Canvas::place(MatrixView<const std::uint8_t> band) {
  const auto [mirror_x, mirror_y, transpose] = orientation_;
  const Index width = band.cols / kPixel;
  const Index stored_height = transpose ? image_.width() : image_.height();
  const Index position = mirror_y ? stored_height - next_line_ - band.rows : next_line_;
  const std::uint8_t* corner =
      band.row(mirror_y ? band.rows - 1 : 0) + (mirror_x ? band.cols - kPixel : 0);
  const Index across = mirror_x ? -kPixel : kPixel;
  const Index down = mirror_y ? -band.stride : band.stride;
  const MatrixView<std::uint8_t> upright = image_.mutable_pixels();

  if (!transpose) {
    for (Index y = 0; y < band.rows; ++y) {
      gather_pixels(corner + y * down, across, width, upright.row(position + y));
    }
    return;
  }
  // Each column lands in another line, which is too far a jump for the CPU to foresee.
  constexpr Index kLinesAhead = 16;
  const auto strip = upright.slice_cols(position * kPixel, band.rows * kPixel);
  for (Index x = 0; x < width; ++x) {
    const std::uint8_t* ahead = strip.row(std::min(x + kLinesAhead, width - 1));
    for (Index offset = 0; offset < strip.cols; offset += kCacheLine) {
      __builtin_prefetch(ahead + offset, 1);
    }
    __builtin_prefetch(ahead + strip.cols - 1, 1);
    gather_pixels(corner + x * across, down, band.rows, strip.row(x));
  }
}

}  // namespace vlm::loaders
