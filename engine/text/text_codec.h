#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "engine/text/message.h"

namespace vlm::loaders {
class Checkpoint;
}

namespace vlm::text {

class ChatTemplate;
class Tokenizer;
struct CallCustoms;
struct TextAssets;

/// What a model's family knows about its chats, and its files do not say.
struct ChatCustoms {
  ContentLayout layout;
  std::string chat_template;     ///< For files that have none.
  bool adds_bos = false;         ///< Unless the template writes it.
  std::optional<bool> thinking;  ///< For a request that does not choose.
};

/// Puts `token` first, if there is one and it is not there yet.
void start_with(std::optional<TokenId> token, std::vector<TokenId>& ids);

/// A model's way from messages to tokens. Any number of threads may use one at once.
class TextCodec {
 public:
  /// Reads the tokenizer, the chat template and the special tokens. Keeps no view of `checkpoint`.
  /// A prompt that is sure to pass `context` tokens is refused before it is tokenized.
  TextCodec(const loaders::Checkpoint& checkpoint, ChatCustoms customs, Index context = INT32_MAX);
  TextCodec(TextCodec&&) noexcept;
  TextCodec& operator=(TextCodec&&) noexcept;
  ~TextCodec();

  /// The conversation as the chat template lays it out, followed by the opening of an answer.
  std::vector<TokenId> encode_chat(std::span<const Message> messages,
                                   ChatSettings settings = {}) const;

  /// Refuses a chat template that has no place for calls or, if it `needs_tools`, for tools.
  CallCustoms call_customs(bool needs_tools) const;

  /// The tokens between a question and its answer in every turn. Thinking tags are left out, since
  /// templates write them differently in the last turn.
  std::vector<TokenId> answer_header() const;

  /// `prompt` as it is: its special tokens are read, and nothing is added.
  std::vector<TokenId> encode_raw(std::string_view prompt) const;

  /// Every token that the model's files declare to end an answer, in ascending order.
  std::span<const TokenId> end_tokens() const;

  const Tokenizer& tokenizer() const;

 private:
  /// Parsed only when needed: a template that we cannot read does not bar raw prompts.
  ChatTemplate chat_template() const;
  std::vector<TokenId> encode(const PromptText& prompt) const;

  std::unique_ptr<const TextAssets> assets_;
  ChatCustoms customs_;
  Index context_;
};

}  // namespace vlm::text
