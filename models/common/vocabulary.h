#pragma once

#include <algorithm>
#include <string_view>

#include "loaders/metadata.h"

namespace vlm::models {

/// Whether a GGUF's vocabulary has `text` as a token that is read whole.
inline bool has_special_token(const loaders::Metadata& gguf, std::string_view text) {
  constexpr std::int64_t kNormal = 1;
  constexpr std::int64_t kUnknown = 2;
  constexpr std::int64_t kUserDefined = 4;  // Control tokens lie between the two.
  const auto tokens = gguf.find<loaders::Metadata::Strings>("tokenizer.ggml.tokens");
  const auto types = gguf.find<loaders::Metadata::Integers>("tokenizer.ggml.token_type");
  if (!tokens || !types) return false;
  // Conversion calls SentencePiece's user-defined symbols normal.
  const bool is_sentencepiece = gguf.find<std::string_view>("tokenizer.ggml.model") == "llama";
  const std::int64_t first_type = is_sentencepiece ? kNormal : kUnknown;
  // Special tokens are mostly at the end.
  for (std::size_t id = std::min(tokens->size(), types->size()); id-- > 0;) {
    if ((*types)[id] >= first_type && (*types)[id] <= kUserDefined && (*tokens)[id] == text)
      return true;
  }
  return false;
}

}  // namespace vlm::models
