#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer.h"
#include "loaders/json_value.h"

namespace vlm::text {

/// What a folder says of its tokens outside the tokenizer's own file.
struct TokenizerConfig {
  const loaders::Json& added_tokens;        ///< tokenizer_config.json's, by id.
  std::vector<std::string> control_tokens;  ///< However they are flagged, as in transformers.
};

/// Grows `spellings` to hold an id that a file gives.
void set_spelling(std::vector<std::string_view>& spellings, std::int64_t id,
                  std::string_view spelling);

/// Gives `definition` the tokens in `spellings`, with the list `added_tokens` and then those of
/// `config` laid over them.
void set_vocabulary(std::vector<std::string_view> spellings, const loaders::Json& added_tokens,
                    const TokenizerConfig& config, TokenizerDefinition& definition);

/// `object[key]`, or null if there is no such thing.
const loaders::Json& member(const loaders::Json& object, std::string_view key);

/// Whether that is this text. JSON's own comparison would allocate where it cannot throw.
bool member_is(const loaders::Json& object, std::string_view key, std::string_view text);

}  // namespace vlm::text
