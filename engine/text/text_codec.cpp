#include "engine/text/text_codec.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "engine/text/chat_prompt.h"
#include "engine/text/text_assets.h"
#include "engine/text/thinking.h"
#include "engine/text/tools/template_tools.h"
#include "loaders/checkpoint.h"

namespace vlm::text {
namespace {

TextAssets read_assets(const loaders::Checkpoint& checkpoint) {
  try {
    const bool is_gguf = checkpoint.container() == loaders::Container::Gguf;
    TextAssets assets = is_gguf ? read_gguf_assets(checkpoint) : read_folder_assets(checkpoint);
    std::vector<TokenId>& ends = assets.end_tokens;
    std::ranges::sort(ends);
    ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
    return assets;
  } catch (const Error& error) {
    const std::string path = checkpoint.path().string();
    if (std::string_view(error.what()).find(path) != std::string_view::npos) throw;
    fail(error.code(), "{}: {}", path, error.what());
  }
}

}  // namespace

void start_with(std::optional<TokenId> token, std::vector<TokenId>& ids) {
  if (token && (ids.empty() || ids.front() != *token)) ids.insert(ids.begin(), *token);
}

TextCodec::TextCodec(const loaders::Checkpoint& checkpoint, ChatCustoms customs, Index context)
    : assets_(std::make_unique<const TextAssets>(read_assets(checkpoint))),
      customs_(std::move(customs)),
      context_(context) {}

TextCodec::TextCodec(TextCodec&&) noexcept = default;
TextCodec& TextCodec::operator=(TextCodec&&) noexcept = default;
TextCodec::~TextCodec() = default;

std::vector<TokenId> TextCodec::encode_chat(std::span<const Message> messages,
                                            ChatSettings settings) const {
  Thinking& thinking = settings.thinking;
  const ChatTemplate chat = chat_template();
  check_thinking(chat, thinking, think_tags(tokenizer()));
  if (!thinking.effort.empty()) thinking.enabled = true;
  if (!thinking.enabled) thinking.enabled = customs_.thinking;
  std::vector<TokenId> ids = encode(chat.render(messages, settings));

  const auto named = assets_->named_tokens.find("bos_token");
  if (customs_.adds_bos && named != assets_->named_tokens.end()) {
    start_with(tokenizer().find(named->second), ids);
  }
  return ids;
}

CallCustoms TextCodec::call_customs(bool needs_tools) const {
  return find_call_customs(chat_template(), needs_tools);
}

std::vector<TokenId> TextCodec::answer_header() const {
  const PromptText text = chat_template().after_question();
  const ThinkTags tags = think_tags(tokenizer());
  return tokenizer().encode(text.slice(0, std::min(text.find(tags.open), text.find(tags.close))));
}

std::vector<TokenId> TextCodec::encode_raw(std::string_view prompt) const {
  return encode(PromptText(prompt));
}

std::span<const TokenId> TextCodec::end_tokens() const { return assets_->end_tokens; }

const Tokenizer& TextCodec::tokenizer() const { return assets_->tokenizer; }

std::vector<TokenId> TextCodec::encode(const PromptText& prompt) const {
  const Index bytes = std::ssize(prompt);
  if (bytes > context_ && bytes > context_ * tokenizer().vocabulary().longest_spelling()) {
    fail(ErrorCode::LimitExceeded,
         "the prompt has {} bytes, far more than the context of {} tokens holds: shorten it", bytes,
         context_);
  }
  return tokenizer().encode(prompt);
}

ChatTemplate TextCodec::chat_template() const {
  const std::string& source =
      assets_->chat_template.empty() ? customs_.chat_template : assets_->chat_template;
  if (source.empty()) {
    fail(ErrorCode::Unsupported,
         "this model has no chat template; use its instruct version, or give the prompt in raw "
         "mode (--raw)");
  }
  return {source, assets_->named_tokens, customs_.layout};
}

}  // namespace vlm::text
