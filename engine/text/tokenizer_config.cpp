#include "engine/text/tokenizer_config.h"

#include <map>

#include "base/error.h"

namespace vlm::text {

using loaders::Json;

void set_spelling(std::vector<std::string_view>& spellings, std::int64_t id,
                  std::string_view spelling) {
  if (id < 0 || id >= Vocabulary::kMostTokens) {
    fail(ErrorCode::LimitExceeded, "the tokenizer has the id {}; ids run from 0 to {}", id,
         Vocabulary::kMostTokens - 1);
  }
  if (id >= std::ssize(spellings)) spellings.resize(id + 1);
  spellings[id] = spelling;
}

void set_vocabulary(std::vector<std::string_view> spellings, const Json& added_tokens,
                    const TokenizerConfig& config, TokenizerDefinition& definition) {
  std::map<std::int64_t, const Json*> tokens;
  for (const Json& token : added_tokens) tokens[token.at("id").get<std::int64_t>()] = &token;
  for (const auto& [id, token] : config.added_tokens.items()) {
    tokens[Json::parse(id).get<std::int64_t>()] = &token;
  }
  for (const auto& [id, token] : tokens) {
    set_spelling(spellings, id, token->at("content").get_ref<const std::string&>());
  }

  definition.vocabulary = Vocabulary(spellings);
  for (const auto& [id, token] : tokens) {
    if (token->value("single_word", false)) {
      fail(ErrorCode::Unsupported, "token {} is flagged single_word, which is not supported", id);
    }
    const bool special = token->value("special", false);
    definition.add_token({.id = static_cast<TokenId>(id),
                          .normalized = token->value("normalized", !special),
                          .takes_space_before = token->value("lstrip", false),
                          .takes_space_after = token->value("rstrip", false)},
                         special);
  }
  for (const std::string& spelling : config.control_tokens) {
    if (const auto id = definition.vocabulary.find(spelling)) definition.make_control(*id);
  }
}

const Json& member(const Json& object, std::string_view key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

bool member_is(const Json& object, std::string_view key, std::string_view text) {
  const auto* value = member(object, key).get_ptr<const std::string*>();
  return value != nullptr && *value == text;
}

}  // namespace vlm::text
