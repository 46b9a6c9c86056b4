#include "models/minimax_m3/sizing.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "models/common/views.h"

namespace vlm::models {
namespace {

constexpr Index kMostAspectRatio = 200;

/// Columns and rows of tokens, in the reference's floating point.
Size choose_grid(Size image, double step, double least_area, double most_area) {
  const auto each_side = [&](const auto& tokens_of) {
    return Size{static_cast<Index>(tokens_of(static_cast<double>(image.width))),
                static_cast<Index>(tokens_of(static_cast<double>(image.height)))};
  };
  // A tie goes to the even number, as in Python.
  const Size nearest =
      each_side([&](double side) { return (side - std::remainder(side, step)) / step; });
  const double nearest_area = static_cast<double>(nearest.width * nearest.height) * step * step;
  const auto area = static_cast<double>(image.width * image.height);
  if (nearest_area > most_area) {
    const double shrinking = std::sqrt(area / most_area);
    return each_side([&](double side) { return std::max(1.0, side / shrinking / step); });
  }
  if (nearest_area < least_area) {
    const double growth = std::sqrt(least_area / area);
    return each_side([&](double side) { return std::ceil(side * growth / step); });
  }
  return nearest;
}

}  // namespace

ImagePlan MiniMaxSizing::plan(Size image, const ImageOptions& options) const {
  check_plan_request(image, options, kMostAspectRatio);
  refuse_downsample(options);
  const Index token_area = token_side * token_side;
  const Index most =
      std::min(most_area, limit_whole_image(options, ceil_div(most_area, token_area)) * token_area);
  const Size grid =
      choose_grid(image, static_cast<double>(token_side),
                  static_cast<double>(std::min(least_area, most)), static_cast<double>(most));
  const ViewPlan view{{grid.width * token_side, grid.height * token_side},
                      grid.width * grid.height};
  return {.views = std::vector{view},
          .scaled = view.size,
          .markup = std::string(kStart).append(repeat(kPlaceholder, view.tokens)).append(kEnd)};
}

}  // namespace vlm::models
