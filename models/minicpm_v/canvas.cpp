#include "models/minicpm_v/canvas.h"

#include <algorithm>
#include <cmath>

namespace vlm::models {
namespace {

void place(Index row, Index column, ImagePositions& positions) {
  positions.offsets.push_back(
      {0, static_cast<std::int32_t>(row), static_cast<std::int32_t>(column)});
}

/// Where point `index` of `count` falls when they span `length` places. Halves round to even.
Index stretch(Index index, Index count, Index length) {
  if (count == 1) return 0;
  return std::lrint(static_cast<double>(index * (length - 1)) / static_cast<double>(count - 1));
}

void place_overview(Size overview, Size canvas, ImagePositions& positions) {
  place(-1, -1, positions);
  for (Index row = 0; row < overview.height; ++row) {
    for (Index column = 0; column < overview.width; ++column) {
      place(stretch(row, overview.height, canvas.height),
            stretch(column, overview.width, canvas.width), positions);
    }
  }
  place(canvas.height, canvas.width, positions);
}

void place_slice(Index top, Index left, Size slice, ImagePositions& positions) {
  place(top, left, positions);
  for (Index row = top; row < top + slice.height; ++row) {
    for (Index column = left; column < left + slice.width; ++column) place(row, column, positions);
  }
  place(top + slice.height - 1, left + slice.width - 1, positions);
}

}  // namespace

ImagePositions lay_on_canvas(const ImagePlan& plan, Index token_side) {
  const auto in_tokens = [&](const ViewPlan& view) {
    return Size{view.size.width / token_side, view.size.height / token_side};
  };
  const bool is_sliced = plan.views.size() > 1;
  const Size overview = in_tokens(plan.views.front());
  const Size slice = in_tokens(plan.views.back());
  const Size canvas = is_sliced
                          ? Size{plan.slices.width * slice.width, plan.slices.height * slice.height}
                          : overview;

  ImagePositions positions{.leading_tokens = 1,
                           .takes_newlines = true,
                           .extent = std::max(canvas.width, canvas.height) + 1};
  place_overview(overview, canvas, positions);
  for (Index row = 0; row < plan.slices.height; ++row) {
    const Index top = row * slice.height;
    if (row > 0) place(top - 1, canvas.width, positions);  // The newline ends the row above.
    for (Index column = 0; column < plan.slices.width; ++column) {
      place_slice(top, column * slice.width, slice, positions);
    }
  }
  return positions;
}

}  // namespace vlm::models
