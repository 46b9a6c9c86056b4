#pragma once

#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "engine/text/tokenizer.h"

namespace vlm::text {

/// Reads tokenizer.json. As in transformers, `config` (tokenizer_config.json) may add tokens, and
/// those spelled as one of `control_tokens` are control tokens however they are flagged.
TokenizerDefinition read_tokenizer_json(std::string_view source, const nlohmann::json& config,
                                        std::span<const std::string> control_tokens);

/// `object[key]`, or null if there is no such thing.
const nlohmann::json& member(const nlohmann::json& object, std::string_view key);

}  // namespace vlm::text
