#include <utility>

#include "base/error.h"
#include "engine/text/text_assets.h"
#include "engine/text/tiktoken.h"
#include "engine/text/tokenizer_json.h"
#include "loaders/checkpoint.h"
#include "loaders/json_value.h"

namespace vlm::text {
namespace {

using loaders::Checkpoint;
using loaders::Json;
using loaders::Metadata;

std::string_view text_of(const MappedFile& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string_view text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text;
}

/// Null if the file is not there. Unlike Metadata, this keeps lists of objects.
Json read_json(const Checkpoint& checkpoint, std::string_view name) {
  const auto file = checkpoint.side_file(name);
  if (!file) return {};
  Json document = Json::parse(text_of(*file), nullptr, false);
  if (!document.is_object()) fail(ErrorCode::BadModel, "{} is damaged; download it again", name);
  return document;
}

/// Tokens are written as a string, or as an object with flags.
void read_named_tokens(const Json& file, std::map<std::string, std::string>& tokens) {
  for (const auto& [name, value] : file.items()) {
    const Json& spelling = value.is_object() ? member(value, "content") : value;
    if (name.ends_with("_token") && spelling.is_string()) {
      tokens.emplace(name, spelling.get<std::string>());
    }
  }
}

std::string template_in(const Json& file) {
  const Json& entry = member(file, "chat_template");
  if (entry.is_string()) return entry.get<std::string>();
  for (const Json& named : entry) {
    if (member_is(named, "name", "default")) return named.at("template").get<std::string>();
  }
  return {};
}

std::string read_chat_template(const Checkpoint& checkpoint, const Json& config) {
  if (const auto file = checkpoint.side_file("chat_template.jinja")) {
    return std::string(text_of(*file));
  }
  const std::string of_processor = template_in(read_json(checkpoint, "chat_template.json"));
  return of_processor.empty() ? template_in(config) : of_processor;
}

std::vector<std::int64_t> end_ids_in(const Metadata& file) {
  constexpr std::string_view kKey = "eos_token_id";
  if (file.holds<std::int64_t>(kKey)) return {file.get<std::int64_t>(kKey)};
  const auto ids = file.find<Metadata::Integers>(kKey).value_or(Metadata::Integers());
  return {ids.begin(), ids.end()};
}

std::vector<TokenId> read_end_tokens(const Checkpoint& checkpoint, const Vocabulary& vocabulary) {
  std::vector<TokenId> ends;
  for (const std::int64_t id : end_ids_in(checkpoint.side_metadata("generation_config.json"))) {
    if (vocabulary.contains(id)) ends.push_back(static_cast<TokenId>(id));
  }
  // config.json may hold its class's default, 2, which in most vocabularies is "#".
  const Metadata& config = checkpoint.metadata();
  for (const Metadata& file : {config, config.find<Metadata>("text_config").value_or(Metadata())}) {
    for (const std::int64_t id : end_ids_in(file)) {
      if (vocabulary.contains(id) &&
          vocabulary.kind(static_cast<TokenId>(id)) != TokenKind::Piece) {
        ends.push_back(static_cast<TokenId>(id));
      }
    }
  }
  return ends;
}

TokenizerDefinition read_tokenizer(const Checkpoint& checkpoint, const TokenizerConfig& config) {
  if (const auto file = checkpoint.side_file("tokenizer.json")) {
    return read_tokenizer_json(text_of(*file), config);
  }
  if (const auto file = checkpoint.side_file("tiktoken.model")) {
    return read_tiktoken(text_of(*file), config);
  }
  fail(ErrorCode::Io,
       "tokenizer.json is missing; download it, or Kimi's tiktoken.model, into the model's folder");
}

TextAssets read_assets(const Checkpoint& checkpoint) {
  const Json config = read_json(checkpoint, "tokenizer_config.json");

  std::map<std::string, std::string> named_tokens;
  read_named_tokens(config, named_tokens);
  read_named_tokens(read_json(checkpoint, "special_tokens_map.json"), named_tokens);
  std::vector<std::string> control_tokens;
  for (const char* name : {"bos_token", "eos_token", "unk_token", "pad_token"}) {
    if (named_tokens.contains(name)) control_tokens.push_back(named_tokens.at(name));
  }

  TokenizerDefinition definition = read_tokenizer(
      checkpoint, {member(config, "added_tokens_decoder"), std::move(control_tokens)});
  std::vector<TokenId> end_tokens = read_end_tokens(checkpoint, definition.vocabulary);
  if (const auto named = named_tokens.find("eos_token"); named != named_tokens.end()) {
    if (const auto id = definition.vocabulary.find(named->second)) end_tokens.push_back(*id);
  }
  return {Tokenizer(std::move(definition)), read_chat_template(checkpoint, config),
          std::move(named_tokens), std::move(end_tokens)};
}

}  // namespace

TextAssets read_folder_assets(const Checkpoint& checkpoint) {
  try {
    return read_assets(checkpoint);
  } catch (const Json::exception& error) {
    fail(ErrorCode::BadModel, "the tokenizer's files are damaged; download them again ({})",
         error.what());
  }
}

}  // namespace vlm::text
