#include "models/glm5/vision/canvas.h"

#include <algorithm>
#include <cmath>

#include "loaders/image/resize.h"
#include "models/common/views.h"

namespace vlm::models {
namespace {

Index area(Size size) { return size.width * size.height; }

double ratio(Index dividend, Index divisor) {
  return static_cast<double>(dividend) / static_cast<double>(divisor);
}

Size cover(Size content, Index step) {
  return {round_up(content.width, step), round_up(content.height, step)};
}

/// The canvas of the tallest copy of the image whose canvas has at most `most_area` pixels.
Size largest_canvas(Size image, Index step, Index most_area) {
  Size largest{step, step};
  for (Index low = 1, high = image.height; low <= high;) {
    const Index height = (low + high) / 2;
    const Index width = std::max<Index>(1, image.width * height / image.height);
    if (const Size canvas = cover({width, height}, step); area(canvas) <= most_area) {
      largest = canvas;
      low = height + 1;
    } else {
      high = height - 1;
    }
  }
  return largest;
}

Size choose_canvas(Size image, Index step, Index least_area, Index most_area) {
  Size canvas = cover(image, step);
  if (area(canvas) < least_area) {
    const double scale = std::sqrt(ratio(least_area, area(image)));
    const auto grow = [&](Index side) {
      return static_cast<Index>(std::ceil(static_cast<double>(side) * scale));
    };
    canvas = cover({grow(image.width), grow(image.height)}, step);
  }
  return area(canvas) <= most_area ? canvas : largest_canvas(image, step, most_area);
}

/// In the reference's floating point, which may leave the tight side a pixel short.
Size fit_content(Size image, Size canvas, bool may_grow) {
  double scale = std::min(ratio(canvas.width, image.width), ratio(canvas.height, image.height));
  if (!may_grow) scale = std::min(scale, 1.0);
  const auto fit = [&](Index side, Index room) {
    return std::clamp(static_cast<Index>(static_cast<double>(side) * scale), Index{1}, room);
  };
  return {fit(image.width, canvas.width), fit(image.height, canvas.height)};
}

}  // namespace

ImagePlan GlmCanvas::plan(Size image, const ImageOptions& options) const {
  check_plan_request(image, options);
  refuse_downsample(options);
  const Index token_area = token_side * token_side;
  const Index most = limit_whole_image(options, most_tokens);
  const Index least_area = least_tokens * token_area;
  const Size canvas = choose_canvas(image, token_side, least_area, most * token_area);
  const Index tokens = area(canvas) / token_area;
  return {.views = std::vector{ViewPlan{canvas, tokens}},
          .scaled = fit_content(image, canvas, area(image) < least_area),
          .markup = repeat(kPlaceholder, tokens)};
}

loaders::Image GlmCanvas::paint(const loaders::Image& image, const ImagePlan& plan) {
  const Size size = plan.views.front().size;
  loaders::Image canvas(size.width, size.height);
  const auto lay = [&](const loaders::Image& content) {
    const auto pixels = content.pixels();
    for (Index y = 0; y < pixels.rows; ++y) {
      std::copy_n(pixels.row(y), pixels.cols, canvas.mutable_pixels().row(y));
    }
  };
  if (plan.scaled == Size{image.width(), image.height()}) {
    lay(image);
  } else {
    lay(loaders::resize(image, plan.scaled.width, plan.scaled.height, loaders::Filter::Bicubic));
  }
  return canvas;
}

}  // namespace vlm::models
