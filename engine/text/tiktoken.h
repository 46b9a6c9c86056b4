#pragma once

#include <string_view>

#include "engine/text/tokenizer_config.h"

namespace vlm::text {

/// Reads Kimi's tiktoken.model, which has a line for each token: its bytes in base64, and its id.
TokenizerDefinition read_tiktoken(std::string_view source, const TokenizerConfig& config);

}  // namespace vlm::text
