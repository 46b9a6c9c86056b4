#include "engine/text/tokenizer.h"

#include <utility>

#include "base/cancellation.h"
#include "base/error.h"
#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

/// Files flag </think> and an added word alike, as "not special", so the spelling decides.
bool looks_like_markup(std::string_view spelling) {
  const bool opens = spelling.find_first_of("<[") != std::string_view::npos;
  const bool closes = spelling.find_first_of(">]") != std::string_view::npos;
  return (opens && closes) || spelling.starts_with("◁") || spelling == "｜DSML｜" ||
         spelling == "/nothink";
}

/// Some files name "!" as their padding and so flag it as control, yet text cannot do without it.
bool is_indispensable(std::string_view spelling) { return spelling.size() == 1; }

/// Whether some token goes on from the end of a word into the space after it.
bool joins_words(const Vocabulary& vocabulary) {
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    std::string_view spelling = vocabulary.spelling(id);
    while (spelling.starts_with(kSpaceMarker)) spelling.remove_prefix(kSpaceMarker.size());
    if (vocabulary.is_plain(id) && spelling.find(kSpaceMarker) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

void TokenizerDefinition::add_token(const AddedToken& token, bool is_control) {
  const std::string_view spelling = vocabulary.spelling(token.id);
  if (!is_utf8(spelling)) fail(ErrorCode::BadModel, "token {} is not valid UTF-8", token.id);
  if (is_control && is_indispensable(spelling)) return;

  const TokenKind plain = looks_like_markup(spelling) ? TokenKind::Markup : TokenKind::AddedWord;
  vocabulary.set_kind(token.id, is_control ? TokenKind::Control : plain);
  added_tokens.push_back(token);
}

void TokenizerDefinition::make_control(TokenId id) {
  if (vocabulary.kind(id) == TokenKind::Piece) {
    add_token({id}, true);
  } else if (!is_indispensable(vocabulary.spelling(id))) {
    vocabulary.set_kind(id, TokenKind::Control);
  }
}

Tokenizer::Tokenizer(TokenizerDefinition definition) : definition_(std::move(definition)) {
  const Vocabulary& vocabulary = definition_.vocabulary;
  for (const AddedToken& token : definition_.added_tokens) {
    const std::string_view spelling = vocabulary.spelling(token.id);
    const bool is_word = vocabulary.kind(token.id) == TokenKind::AddedWord;
    if (token.normalized) {
      after_normalizing_.add(definition_.normalizer(PromptText(spelling)).view(), token, is_word);
    } else {
      before_normalizing_.add(spelling, token, is_word);
    }
  }
  // SentencePiece takes a whole text as one word. Where that changes no id, short ones are faster.
  if (definition_.alphabet == Alphabet::Characters && !definition_.looks_up_whole_words &&
      !joins_words(vocabulary)) {
    definition_.splitters.emplace_back("▁*[^▁]*");
  }
  for (std::size_t byte = 0; byte < byte_tokens_.size(); ++byte) {
    std::string spelling;
    spell_byte(definition_.alphabet, static_cast<char>(byte), spelling);
    const auto token = vocabulary.find(spelling);
    byte_tokens_[byte] = token ? token : definition_.unknown_token;
  }
}

std::vector<TokenId> Tokenizer::encode(const PromptText& text) const {
  require_utf8(text.view(), "the prompt");
  std::vector<TokenId> tokens;
  before_normalizing_.scan(text, tokens, [&](const PromptText& gap, bool starts_text) {
    after_normalizing_.scan(definition_.normalizer(gap), tokens,
                            [&](const PromptText& plain, bool starts_gap) {
                              encode_plain(plain, starts_text && starts_gap, tokens);
                            });
  });
  return tokens;
}

void Tokenizer::append_bytes(TokenId token, std::string& bytes) const {
  const Vocabulary& vocabulary = definition_.vocabulary;
  if (!vocabulary.contains(token)) return;
  const TokenKind kind = vocabulary.kind(token);
  if (kind == TokenKind::Control || kind == TokenKind::Unused) return;
  if (kind == TokenKind::Piece || definition_.alphabet == Alphabet::Characters) {
    unspell(definition_.alphabet, vocabulary.spelling(token), bytes);
  } else {
    bytes += vocabulary.spelling(token);
  }
}

void Tokenizer::append_written(TokenId token, std::string& bytes) const {
  const Vocabulary& vocabulary = definition_.vocabulary;
  if (vocabulary.contains(token) && vocabulary.kind(token) == TokenKind::Control) {
    bytes += vocabulary.spelling(token);
  } else {
    append_bytes(token, bytes);
  }
}

void Tokenizer::encode_plain(const PromptText& text, bool is_first,
                             std::vector<TokenId>& tokens) const {
  const std::string_view space = definition_.alphabet == Alphabet::Bytes ? " " : kSpaceMarker;
  std::string spaced(space == " " ? text.view() : text.replaced(" ", PromptText(space)).view());
  const bool needs_space = definition_.leading_space == LeadingSpace::All ||
                           (definition_.leading_space == LeadingSpace::First && is_first);
  if (needs_space && !spaced.starts_with(space)) spaced.insert(0, space);

  std::vector<std::string_view> words{spaced};
  for (const Splitter& splitter : definition_.splitters) splitter.split(words);

  Merger merger(definition_.merges);
  for (const std::string_view word : words) {
    throw_if_cancelled();
    if (const auto whole = find_whole(word)) {
      tokens.push_back(*whole);
    } else {
      push_symbols(word, merger);
      merger.finish(tokens);
    }
  }
}

std::optional<TokenId> Tokenizer::find_whole(std::string_view word) const {
  if (!definition_.looks_up_whole_words) return std::nullopt;
  if (definition_.alphabet == Alphabet::Characters) return definition_.vocabulary.find_plain(word);
  std::string spelling;
  for (const char byte : word) spell_byte(Alphabet::Bytes, byte, spelling);
  return definition_.vocabulary.find_plain(spelling);
}

void Tokenizer::push_symbols(std::string_view word, Merger& merger) const {
  const auto push_bytes = [&](std::string_view bytes) {
    for (const char byte : bytes) {
      if (const auto token = byte_tokens_[static_cast<unsigned char>(byte)]) merger.push(*token);
    }
  };
  if (definition_.alphabet == Alphabet::Bytes) {
    push_bytes(word);
    return;
  }
  while (!word.empty()) {
    const std::string_view character = word.substr(0, first_character(word).size);
    if (const auto token = definition_.vocabulary.find_plain(character)) {
      merger.push(*token);
    } else {
      push_bytes(character);
    }
    word.remove_prefix(character.size());
  }
}

}  // namespace vlm::text
