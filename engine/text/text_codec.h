#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/integers.h"
#include "engine/text/message.h"

namespace vlm::loaders {
class Checkpoint;
}

namespace vlm::text {

class Tokenizer;
struct TextAssets;

/// A model's way from messages to tokens. Any number of threads may use one at once.
class TextCodec {
 public:
  /// Reads the tokenizer, the chat template and the special tokens. Keeps no view of `checkpoint`.
  explicit TextCodec(const loaders::Checkpoint& checkpoint);
  TextCodec(TextCodec&&) noexcept;
  TextCodec& operator=(TextCodec&&) noexcept;
  ~TextCodec();

  /// The conversation as the chat template lays it out, followed by the opening of an answer.
  std::vector<TokenId> encode_chat(std::span<const Message> messages,
                                   const ContentLayout& layout) const;

  /// `prompt` as it is: its special tokens are read, and nothing is added.
  std::vector<TokenId> encode_raw(std::string_view prompt) const;

  /// Every token that the model's files declare to end an answer, in ascending order.
  std::span<const TokenId> end_tokens() const;

  const Tokenizer& tokenizer() const;

 private:
  std::unique_ptr<const TextAssets> assets_;
};

}  // namespace vlm::text
