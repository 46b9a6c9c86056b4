#pragma once

#include <string_view>

#include "engine/text/tokenizer_config.h"

namespace vlm::text {

TokenizerDefinition read_tokenizer_json(std::string_view source, const TokenizerConfig& config);

}  // namespace vlm::text
