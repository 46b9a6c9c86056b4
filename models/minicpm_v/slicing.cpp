#include "models/minicpm_v/slicing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "loaders/image/resize.h"
#include "models/common/views.h"

// Each expression has the form and the order of the makers' Python: ties are decided by the last
// bit, and another view size is another answer.
namespace vlm::models {
namespace {

double quotient(Index dividend, Index divisor) {
  return static_cast<double>(dividend) / static_cast<double>(divisor);
}

/// The nearest multiple of `step` above 0. Halves round to even.
Index snap(Index length, Index step) {
  return std::max(std::lrint(quotient(length, step)) * step, step);
}

/// The size of this shape with about the area of a square of side `scale`, in whole steps.
Size fit(Size shape, Index scale, Index step) {
  const double ratio = quotient(shape.width, shape.height);
  const auto height = static_cast<Index>(static_cast<double>(scale) / std::sqrt(ratio));
  const auto width = static_cast<Index>(static_cast<double>(height) * ratio);
  return {snap(width, step), snap(height, step)};
}

/// The grid of about `ideal` slices whose shape is nearest the image's.
Size choose_grid(Size image, Index ideal, Index most) {
  const double shape = std::log(quotient(image.width, image.height));
  Size best;
  double least_error = std::numeric_limits<double>::infinity();
  for (Index count = std::max<Index>(ideal - 1, 2); count <= std::min(ideal + 1, most); ++count) {
    for (Index columns = 1; columns <= count; ++columns) {
      if (count % columns != 0) continue;
      const double error = std::abs(shape - std::log(quotient(columns, count / columns)));
      if (error < least_error) {
        best = {columns, count / columns};
        least_error = error;
      }
    }
  }
  return best;
}

std::string enclose(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, text);
}

}  // namespace

ImagePlan MiniCpmSlicing::plan(Size image, const ImageOptions& options, Index image_index) const {
  check_plan_request(image, options);
  refuse_downsample(options);
  const auto view_of = [&](Size shape) {
    const Size size = fit(shape, scale, step);
    return ViewPlan{size, tokens.value_or(size.width / step * (size.height / step))};
  };
  const auto marked = [&](std::string_view tag, const ViewPlan& view) {
    return enclose(tag, repeat(placeholder, view.tokens));
  };

  const ViewPlan overview = view_of(image);
  ImagePlan plan{.views = {overview}, .scaled = overview.size};
  if (numbers_images) plan.markup = enclose("image_id", std::to_string(image_index));
  plan.markup += marked("image", overview);

  const Index most = options.max_slices.value_or(max_slices);
  const Index ideal = std::min(ceil_div(image.width * image.height, scale * scale), most);
  if (ideal <= 1) return plan;

  plan.slices = choose_grid(image, ideal, most);
  const auto [columns, rows] = plan.slices;
  const ViewPlan slice =
      view_of({snap(image.width, columns) / columns, snap(image.height, rows) / rows});
  plan.views.resize(1 + columns * rows, slice);
  const std::string row = repeat(marked(nests_slices ? "image" : "slice", slice), columns);
  const std::string sheet = row + repeat("\n" + row, rows - 1);
  plan.markup += nests_slices ? enclose("slice", sheet) : sheet;
  return plan;
}

std::vector<loaders::Image> MiniCpmSlicing::cut(const loaders::Image& image,
                                                const ImagePlan& plan) {
  constexpr auto kFilter = loaders::Filter::Bicubic;
  std::vector<loaders::Image> views;
  views.push_back(loaders::resize(image, plan.scaled.width, plan.scaled.height, kFilter));
  if (plan.views.size() > 1) {
    const Size slice = plan.views.back().size;
    const Size sheet{slice.width * plan.slices.width, slice.height * plan.slices.height};
    append_slices(loaders::resize(image, sheet.width, sheet.height, kFilter), plan.slices, views);
  }
  return views;
}

}  // namespace vlm::models
