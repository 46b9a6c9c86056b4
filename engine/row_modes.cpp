#include "engine/row_modes.h"

#include <algorithm>

#include "models/layers/decoder.h"

namespace vlm::engine {
namespace {

/// Enough of a message's opening to tell its role, as in "\n", "<|im_start|>", "assistant". The
/// rest may differ from turn to turn: templates drop an earlier answer's empty thinking block.
constexpr Index kRoleTokens = 3;

/// Where earlier answers start and end. A chat prompt ends with an end token and the opening of an
/// answer, so an earlier answer runs from another such opening to the next end token.
std::vector<Index> find_answer_bounds(std::span<const TokenId> prompt,
                                      std::span<const TokenId> end_tokens) {
  std::vector<Index> ends;
  for (Index row = 0; row < std::ssize(prompt); ++row) {
    if (std::ranges::count(end_tokens, prompt[row]) > 0) ends.push_back(row);
  }
  if (ends.empty() || ends.back() + 1 == std::ssize(prompt)) return {};
  const std::span<const TokenId> opening = prompt.subspan(ends.back() + 1);

  std::vector<Index> bounds;
  for (std::size_t i = 0; i + 1 < ends.size(); ++i) {
    const Index start = ends[i] + 1;
    const Index shared =
        std::ranges::mismatch(opening, prompt.subspan(start)).in1 - opening.begin();
    if (shared >= std::min(kRoleTokens, std::ssize(opening))) {
      bounds.insert(bounds.end(), {start + shared, ends[i + 1]});
    }
  }
  return bounds;
}

}  // namespace

std::vector<kernels::RowMode> choose_row_modes(std::span<const TokenId> prompt,
                                               std::span<const Index> image_ends,
                                               std::span<const TokenId> end_tokens) {
  std::vector<Index> cuts = find_answer_bounds(prompt, end_tokens);
  cuts.insert(cuts.end(), image_ends.begin(), image_ends.end());
  cuts.push_back(std::min(models::Decoder::kSinkRows, std::ssize(prompt)));
  cuts.push_back(std::ssize(prompt));
  std::ranges::sort(cuts);

  std::vector<kernels::RowMode> modes;
  for (const Index cut : cuts) {
    const bool many = cut - std::ssize(modes) >= kernels::kManyRows;
    modes.resize(cut, many ? kernels::RowMode::Many : kernels::RowMode::Few);
  }
  return modes;
}

}  // namespace vlm::engine
