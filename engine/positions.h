#pragma once

#include <vector>

#include "engine/prompt.h"
#include "models/layers/sequence.h"

namespace vlm::engine {

/// Where each of the prompt's rows lies, and then the row after it. Empty if no image's plan places
/// its tokens, so that each row lies at its number.
std::vector<models::Position> place_rows(const Prompt& prompt, const text::Tokenizer& tokenizer);

/// Where the text lies that follows text at `position`.
inline models::Position next_position(const models::Position& position) {
  return {position[0] + 1, position[1] + 1, position[2] + 1};
}

}  // namespace vlm::engine
