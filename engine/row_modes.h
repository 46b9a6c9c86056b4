#pragma once

#include <set>
#include <span>
#include <vector>

#include "base/integers.h"
#include "kernels/options.h"

namespace vlm::engine {

/// A prompt, and what shows its structure.
struct PromptOutline {
  std::span<const TokenId> ids;
  std::span<const Index> image_ends;
  std::span<const TokenId> answer_header;  ///< What comes before each answer, if that is known.
  std::span<const TokenId> end_tokens;
};

/// Decides each row's arithmetic from the prompt alone, so that it is the same warm or cold, alone
/// or in a batch. The prompt is cut into segments, and a segment's length gives its rows' mode.
///
/// A segment ends after the decoder's sink rows; after each image, so that another question leaves
/// an image's rows as they were; and on both sides of each earlier answer, so that another turn
/// leaves the earlier ones. For a recurrent decoder it also ends at each turn's snapshot, so that
/// the few rows after that are not a pass of unpacked weights.
std::vector<kernels::RowMode> choose_row_modes(const PromptOutline& prompt, bool is_recurrent);

/// The lengths at which a recurrent sequence is worth keeping. They are after each image,
/// and before the last token of the final answer's header: one snapshot there serves both the same
/// request again and a later turn, in which the template may write the thinking tags differently.
std::set<Index> choose_snapshots(const PromptOutline& prompt);

}  // namespace vlm::engine
