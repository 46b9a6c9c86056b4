#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "models/vision.h"

namespace vlm::models {

/// Refuses an image or options past the limits in vision.h, or past a family's own ratio.
void check_plan_request(Size image, const ImageOptions& options,
                        Index most_ratio = kMaxAspectRatio);

/// The most tokens of an image that a model sees whole. It has no slices, so a limit on them allows
/// 256 tokens for each.
Index limit_whole_image(const ImageOptions& options, Index most_tokens);

/// For a model that always makes the same tokens of a view.
void refuse_downsample(const ImageOptions& options);

/// Appends the equal parts of `sheet` to `views`, row by row. `grid` is columns and rows.
void append_slices(const loaders::Image& sheet, Size grid, std::vector<loaders::Image>& views);

std::string repeat(std::string_view text, Index count);

}  // namespace vlm::models
