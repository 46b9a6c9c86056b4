#pragma once

#include <string_view>

#include "engine/text/tokenizer.h"

namespace vlm::text {

inline constexpr std::string_view kKimiPreTokenizer = "kimi-k2";

/// Sets how a byte-level tokenizer normalizes, splits and looks up words, for files that store none
/// of it. `name` is the one in a GGUF's tokenizer.ggml.pre.
void set_pre_tokenizer(std::string_view name, TokenizerDefinition& definition);

}  // namespace vlm::text
