#include "engine/positions.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "base/error.h"
#include "engine/text/tokenizer.h"

namespace vlm::engine {
namespace {

using models::Position;

Position shifted(Position position, const models::ImagePositions::Offset& offset) {
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    position[axis] = std::max(position[axis] + offset[axis], 0);
  }
  return position;
}

bool is_newline(TokenId token, const text::Tokenizer& tokenizer) {
  std::string bytes;
  tokenizer.append_bytes(token, bytes);
  return bytes == "\n";
}

}  // namespace

std::vector<Position> place_rows(const Prompt& prompt, const text::Tokenizer& tokenizer) {
  const Index length = std::ssize(prompt.ids);
  std::vector<Position> rows;
  Position free{};
  const auto place_text = [&](Index end) {
    while (std::ssize(rows) < end) rows.push_back(std::exchange(free, next_position(free)));
  };

  for (const PromptImage& image : prompt.images) {
    if (!image.plan.positions) continue;
    const models::ImagePositions& plan = *image.plan.positions;
    const Index first = image.first_row();
    if (first < std::ssize(rows) || first + std::ssize(plan.offsets) > length) {
      fail(ErrorCode::BadModel, "the tokenizer does not read an image's markers as single tokens");
    }
    place_text(first);
    for (const auto& offset : plan.offsets) rows.push_back(shifted(free, offset));
    while (plan.takes_newlines && std::ssize(rows) < length &&
           is_newline(prompt.ids[rows.size()], tokenizer)) {
      rows.push_back(free);
    }
    free.fill(free[0] + static_cast<std::int32_t>(plan.extent));
  }
  if (!rows.empty()) place_text(length + 1);
  return rows;
}

}  // namespace vlm::engine
