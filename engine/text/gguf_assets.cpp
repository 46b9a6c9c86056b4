#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/error.h"
#include "engine/text/pre_tokenizers.h"
#include "engine/text/text_assets.h"
#include "loaders/checkpoint.h"

namespace vlm::text {
namespace {

using loaders::Metadata;

enum class TokenType : std::int64_t { Unknown = 2, Control = 3, UserDefined = 4, Unused = 5 };

/// Each is a key's stem, and the name under which templates know that token.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kNamedTokens = {
    {{"bos", "bos_token"},
     {"eos", "eos_token"},
     {"unknown", "unk_token"},
     {"padding", "pad_token"}}};

/// Conversion keeps only one of a model's end tokens, so the others are known by their spelling.
constexpr std::array<std::string_view, 7> kUsualEndTokens = {
    "<|endoftext|>", "<|im_end|>", "<|end_of_text|>",   "<|eot_id|>",
    "<|eom_id|>",    "<|end|>",    "<end_of_utterance>"};

std::optional<TokenId> declared_token(const Metadata& metadata, const Vocabulary& vocabulary,
                                      std::string_view stem) {
  const auto id = metadata.find<std::int64_t>(fmt::format("tokenizer.ggml.{}_token_id", stem));
  // Converters write -1, signed or not, for a token that the model lacks.
  if (!id || !vocabulary.contains(*id)) return std::nullopt;
  return static_cast<TokenId>(*id);
}

void read_token_types(const Metadata& metadata, TokenizerDefinition& definition) {
  const auto types = metadata.find<Metadata::Integers>("tokenizer.ggml.token_type");
  if (!types) return;
  if (std::ssize(*types) != definition.vocabulary.size()) {
    fail(ErrorCode::BadModel, "there are {} tokens but {} token types",
         definition.vocabulary.size(), types->size());
  }
  for (TokenId id = 0; id < definition.vocabulary.size(); ++id) {
    switch (static_cast<TokenType>((*types)[id])) {
      case TokenType::Unknown:
      case TokenType::Control: definition.add_token({id}, true); break;
      case TokenType::UserDefined: definition.add_token({id}, false); break;
      case TokenType::Unused: definition.vocabulary.set_kind(id, TokenKind::Unused); break;
      default: break;
    }
  }
}

void read_byte_level(const Metadata& metadata, TokenizerDefinition& definition) {
  const auto name = metadata.get<std::string_view>("tokenizer.ggml.pre");
  set_pre_tokenizer(name, definition);
  if (name == kKimiPreTokenizer) {
    // Any rules in the file were derived from the ids, and name one way to make each token.
    definition.merges = MergeTable::from_ids(definition.vocabulary);
    return;
  }
  const auto lines = metadata.get<Metadata::Strings>("tokenizer.ggml.merges");
  std::vector<MergeRule> rules(lines.size());
  std::ranges::transform(lines, rules.begin(), parse_merge_rule);
  definition.merges = MergeTable::from_rules(definition.vocabulary, rules);
}

/// Conversion calls SentencePiece's user-defined symbols normal, though no merge makes them. These
/// are the ones that image markup needs.
void restore_image_markers(TokenizerDefinition& definition) {
  for (const std::string_view spelling :
       {"<image>", "</image>", "<slice>", "</slice>", "<image_id>", "</image_id>"}) {
    if (const auto id = definition.vocabulary.find(spelling)) definition.make_control(*id);
  }
}

void read_sentencepiece(const Metadata& metadata, TokenizerDefinition& definition) {
  definition.alphabet = Alphabet::Characters;
  if (metadata.find<bool>("tokenizer.ggml.add_space_prefix").value_or(true)) {
    definition.normalizer.prefix = kSpaceMarker;
    definition.decoding_drops_first_space = true;
  }
  definition.unknown_token = declared_token(metadata, definition.vocabulary, "unknown");
  restore_image_markers(definition);
  definition.merges = MergeTable::from_scores(
      definition.vocabulary, metadata.get<Metadata::Numbers>("tokenizer.ggml.scores"));
}

std::vector<TokenId> read_end_tokens(const Metadata& metadata, const Vocabulary& vocabulary) {
  std::vector<TokenId> ends;
  for (const std::string_view stem : {"eos", "eot", "eom"}) {
    if (const auto id = declared_token(metadata, vocabulary, stem)) ends.push_back(*id);
  }
  for (const std::string_view spelling : kUsualEndTokens) {
    const auto id = vocabulary.find(spelling);
    if (id && vocabulary.kind(*id) == TokenKind::Control) ends.push_back(*id);
  }
  return ends;
}

}  // namespace

TextAssets read_gguf_assets(const loaders::Checkpoint& checkpoint) {
  const Metadata& metadata = checkpoint.metadata();
  const auto model = metadata.get<std::string_view>("tokenizer.ggml.model");
  if (model != "gpt2" && model != "llama") {
    fail(ErrorCode::Unsupported, "the tokenizer model '{}' is not supported, only gpt2 and llama",
         model);
  }

  TokenizerDefinition definition;
  definition.vocabulary = Vocabulary(metadata.get<Metadata::Strings>("tokenizer.ggml.tokens"));
  read_token_types(metadata, definition);
  std::map<std::string, std::string> named_tokens;
  for (const auto& [stem, name] : kNamedTokens) {
    const auto id = declared_token(metadata, definition.vocabulary, stem);
    if (!id) continue;
    named_tokens.emplace(name, definition.vocabulary.spelling(*id));
    definition.make_control(*id);
  }
  if (model == "gpt2") {
    read_byte_level(metadata, definition);
  } else {
    read_sentencepiece(metadata, definition);
  }
  // Older files do not say, and then it goes by the kind of tokenizer.
  const bool usually_adds_bos =
      model == "llama" || metadata.find<std::string_view>("tokenizer.ggml.pre") == "llama-bpe";
  if (metadata.find<bool>("tokenizer.ggml.add_bos_token").value_or(usually_adds_bos)) {
    definition.first_token = declared_token(metadata, definition.vocabulary, "bos");
  }

  std::vector<TokenId> end_tokens = read_end_tokens(metadata, definition.vocabulary);
  const std::string chat_template(
      metadata.find<std::string_view>("tokenizer.chat_template").value_or(""));
  return {Tokenizer(std::move(definition)), chat_template, std::move(named_tokens),
          std::move(end_tokens)};
}

}  // namespace vlm::text
