#pragma once

#include <span>
#include <vector>

#include "base/integers.h"
#include "kernels/options.h"

namespace vlm::engine {

/// Decides each row's arithmetic from the prompt alone, so that it is the same warm or cold, alone
/// or in a batch. The prompt is cut into segments, and a segment's length gives its rows' mode.
///
/// A segment ends after the decoder's sink rows; at each of `image_ends`, so that another question
/// leaves an image's rows as they were; and on both sides of each earlier answer, so that another
/// turn leaves the earlier ones.
std::vector<kernels::RowMode> choose_row_modes(std::span<const TokenId> prompt,
                                               std::span<const Index> image_ends,
                                               std::span<const TokenId> end_tokens);

}  // namespace vlm::engine
