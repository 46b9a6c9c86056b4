#include "models/smolvlm/tiling.h"

#include <fmt/core.h>

#include <algorithm>

#include "loaders/image/resize.h"
#include "models/common/views.h"

namespace vlm::models {
namespace {

constexpr std::string_view kBoundary = "<fake_token_around_image>";

/// The size of this shape whose long side is `edge`. It truncates just as transformers does, where
/// dividing by the ratio and multiplying by it round differently.
Size with_long_side(Size shape, Index edge) {
  const double ratio = static_cast<double>(shape.width) / static_cast<double>(shape.height);
  const auto length = static_cast<double>(edge);
  if (shape.width >= shape.height) return {edge, static_cast<Index>(length / ratio)};
  return {static_cast<Index>(length * ratio), edge};
}

Size scale_to_edge(Size image, Index edge) {
  Size scaled = with_long_side(image, edge);
  Index& short_side = image.width >= image.height ? scaled.height : scaled.width;
  short_side = std::max<Index>(round_up(short_side, 2), 1);
  return scaled;
}

Size count_tiles(Size scaled, Index tile) {
  const Size sheet = with_long_side(scaled, round_up(std::max(scaled.width, scaled.height), tile));
  return {ceil_div(sheet.width, tile), ceil_div(sheet.height, tile)};
}

loaders::Image resize(const loaders::Image& image, Size size) {
  return loaders::resize(image, size.width, size.height, loaders::Filter::Lanczos);
}

}  // namespace

ImagePlan SmolVlmTiling::plan(Size image, const ImageOptions& options,
                              Index /*image_index*/) const {
  check_plan_request(image, options);
  refuse_downsample(options);
  const Index most = options.max_slices.value_or(splits ? kMaxSlices : 1);

  ImagePlan plan{.scaled = scale_to_edge(image, longest_edge)};
  for (Index edge = longest_edge; edge > tile; edge = round_up(edge, tile) - tile) {
    const Size scaled = scale_to_edge(image, edge);
    const Size grid = count_tiles(scaled, tile);
    if (grid.width * grid.height > most) continue;
    plan.scaled = scaled;
    plan.slices = grid;
    break;
  }
  plan.views.assign(plan.slices.width * plan.slices.height + 1, {{tile, tile}, tokens});

  const std::string embeddings = repeat(placeholder, tokens);
  for (Index row = 1; row <= plan.slices.height; ++row) {
    for (Index column = 1; column <= plan.slices.width; ++column) {
      plan.markup += fmt::format("{}<row_{}_col_{}>{}", kBoundary, row, column, embeddings);
    }
    plan.markup += row < plan.slices.height ? "\n" : "\n\n";
  }
  plan.markup += fmt::format("{0}<global-img>{1}{0}", kBoundary, embeddings);
  return plan;
}

std::vector<loaders::Image> SmolVlmTiling::cut(const loaders::Image& image, const ImagePlan& plan) {
  const Size square = plan.views.back().size;
  std::vector<loaders::Image> views;
  // Each size comes from the one before it, not from the original.
  loaders::Image whole = resize(image, plan.scaled);
  if (plan.views.size() > 1) {
    const Size sheet{square.width * plan.slices.width, square.height * plan.slices.height};
    if (sheet != plan.scaled) whole = resize(whole, sheet);
    append_slices(whole, plan.slices, views);
  }
  views.push_back(resize(whole, square));
  return views;
}

}  // namespace vlm::models
