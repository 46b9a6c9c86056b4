#include "engine/row_modes.h"

#include <algorithm>

#include "models/layers/decoder.h"

namespace vlm::engine {
namespace {

/// The row after each answer's header. The last is that of the answer to come, and for a prompt
/// that does not end with one it is the prompt's end.
std::vector<Index> find_header_ends(const PromptOutline& prompt) {
  std::vector<Index> ends;
  const std::span<const TokenId> header = prompt.answer_header;
  for (auto rest = prompt.ids; !header.empty();) {
    const auto found = std::search(rest.begin(), rest.end(), header.begin(), header.end());
    if (found == rest.end()) break;
    rest = {found + std::ssize(header), rest.end()};
    ends.push_back(std::ssize(prompt.ids) - std::ssize(rest));
  }
  if (ends.empty() || std::ssize(prompt.ids) - ends.back() >= kernels::kManyRows) {
    ends.push_back(std::ssize(prompt.ids));
  }
  return ends;
}

/// Where earlier answers start and end. Each starts after as many of the prompt's closing thinking
/// tags as its header has too, and runs to an end token.
std::vector<Index> find_answer_bounds(const PromptOutline& prompt,
                                      std::span<const Index> header_ends) {
  const std::span<const TokenId> tags = prompt.ids.subspan(header_ends.back());
  std::vector<Index> bounds;
  for (std::size_t i = 0; i + 1 < header_ends.size(); ++i) {
    const auto turn = prompt.ids.first(header_ends[i + 1]).subspan(header_ends[i]);
    const auto start = std::ranges::mismatch(tags, turn).in2;
    const auto end = std::ranges::find_first_of(turn, prompt.end_tokens);
    for (const auto bound : {start, end}) bounds.push_back(header_ends[i] + (bound - turn.begin()));
  }
  return bounds;
}

}  // namespace

std::vector<kernels::RowMode> choose_row_modes(const PromptOutline& prompt, bool is_recurrent) {
  const std::vector<Index> header_ends = find_header_ends(prompt);
  std::vector<Index> cuts = find_answer_bounds(prompt, header_ends);
  if (is_recurrent) {
    for (const Index end : header_ends) cuts.push_back(end - 1);
  }
  cuts.insert(cuts.end(), prompt.image_ends.begin(), prompt.image_ends.end());
  cuts.push_back(std::min(models::Decoder::kSinkRows, std::ssize(prompt.ids)));
  cuts.push_back(std::ssize(prompt.ids));
  std::ranges::sort(cuts);

  std::vector<kernels::RowMode> modes;
  for (const Index cut : cuts) {
    const bool many = cut - std::ssize(modes) >= kernels::kManyRows;
    modes.resize(cut, many ? kernels::RowMode::Many : kernels::RowMode::Few);
  }
  return modes;
}

std::set<Index> choose_snapshots(const PromptOutline& prompt) {
  std::set<Index> lengths(prompt.image_ends.begin(), prompt.image_ends.end());
  lengths.insert(find_header_ends(prompt).back() - 1);
  return lengths;
}

}  // namespace vlm::engine
