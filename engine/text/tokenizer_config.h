#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer.h"

namespace vlm::text {

/// What a folder says of its tokens outside the tokenizer's own file.
struct TokenizerConfig {
  const nlohmann::json& added_tokens;       ///< tokenizer_config.json's, by id.
  std::vector<std::string> control_tokens;  ///< However they are flagged, as in transformers.
};

/// Grows `spellings` to hold an id that a file gives.
void set_spelling(std::vector<std::string_view>& spellings, std::int64_t id,
                  std::string_view spelling);

/// Gives `definition` the tokens in `spellings`, with the list `added_tokens` and then those of
/// `config` laid over them.
void set_vocabulary(std::vector<std::string_view> spellings, const nlohmann::json& added_tokens,
                    const TokenizerConfig& config, TokenizerDefinition& definition);

/// `object[key]`, or null if there is no such thing.
const nlohmann::json& member(const nlohmann::json& object, std::string_view key);

}  // namespace vlm::text
