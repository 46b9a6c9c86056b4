#include "engine/text/text_codec.h"

#include <algorithm>

#include "base/error.h"
#include "engine/text/chat_prompt.h"
#include "engine/text/text_assets.h"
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

TextCodec::TextCodec(const loaders::Checkpoint& checkpoint)
    : assets_(std::make_unique<const TextAssets>(read_assets(checkpoint))) {}

TextCodec::TextCodec(TextCodec&&) noexcept = default;
TextCodec& TextCodec::operator=(TextCodec&&) noexcept = default;
TextCodec::~TextCodec() = default;

std::vector<TokenId> TextCodec::encode_chat(std::span<const Message> messages,
                                            const ContentLayout& layout) const {
  if (assets_->chat_template.empty()) {
    fail(ErrorCode::Unsupported,
         "this model has no chat template; use its instruct version, or give the prompt in raw "
         "mode (--raw)");
  }
  return tokenizer().encode(
      render_chat(assets_->chat_template, assets_->named_tokens, messages, layout));
}

std::vector<TokenId> TextCodec::encode_raw(std::string_view prompt) const {
  return tokenizer().encode(PromptText(prompt));
}

std::span<const TokenId> TextCodec::end_tokens() const { return assets_->end_tokens; }

const Tokenizer& TextCodec::tokenizer() const { return assets_->tokenizer; }

}  // namespace vlm::text
