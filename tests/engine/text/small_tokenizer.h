#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/text/tokenizer.h"

namespace vlm::text {

/// Ids below 256 are the bytes.
enum SmallToken : TokenId { kTh = 256, kAa, kSpaceT, kEnd, kThinkEnd, kImage, kIndent, kThink };

/// Any `tags` follow those, as control tokens and markup by turns.
inline Tokenizer small_tokenizer(const std::vector<std::string>& tags = {}) {
  std::vector<std::string> spellings(256);
  for (int byte = 0; byte < 256; ++byte) {
    spell_byte(Alphabet::Bytes, static_cast<char>(byte), spellings[byte]);
  }
  spellings.insert(spellings.end(),
                   {"th", "aa", "Ġt", "<|end|>", "</think>", "<image>", "\t\t", "<think>"});
  spellings.insert(spellings.end(), tags.begin(), tags.end());

  TokenizerDefinition definition;
  definition.vocabulary =
      Vocabulary(std::vector<std::string_view>(spellings.begin(), spellings.end()));
  for (const TokenId id : {TokenId{kEnd}, TokenId{kImage}, TokenId{kThink}, TokenId{'!'}}) {
    definition.add_token({id}, true);
  }
  definition.add_token({.id = kThinkEnd, .normalized = true}, false);
  definition.add_token({kIndent}, false);
  for (TokenId id = kThink + 1; id < std::ssize(spellings); ++id) {
    definition.add_token({id}, id % 2 == 1);
  }
  definition.merges = MergeTable::from_rules(
      definition.vocabulary, std::vector<MergeRule>{{"t", "h"}, {"a", "a"}, {"Ġ", "t"}});
  definition.normalizer.nfc = true;
  definition.splitters.emplace_back(kGpt2Pattern);
  return Tokenizer(std::move(definition));
}

using Tokens = std::vector<TokenId>;

inline Tokens byte_tokens(std::string_view bytes) {
  Tokens tokens;
  for (const char byte : bytes) tokens.push_back(static_cast<unsigned char>(byte));
  return tokens;
}

}  // namespace vlm::text
