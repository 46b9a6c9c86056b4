#pragma once

#include <string>

#include "engine/text/prompt_text.h"

namespace vlm::text {

/// What is done to the text between added tokens, in this order.
struct Normalizer {
  bool nfc = false;
  std::string prefix;
  bool marks_spaces = false;  ///< Spaces become SentencePiece's marker.

  PromptText operator()(PromptText text) const;
};

}  // namespace vlm::text
