#pragma once

#include <string_view>

#include "engine/text/message.h"

namespace vlm::text {

class ChatTemplate;
class Tokenizer;

/// The tags around a model's reasoning.
struct ThinkTags {
  std::string_view open = "<think>";
  std::string_view close = "</think>";
};

ThinkTags think_tags(const Tokenizer& tokenizer);

/// Templates ignore a setting that they lack. This refuses it, and says what they do offer.
void check_thinking(const ChatTemplate& chat_template, const Thinking& thinking,
                    const ThinkTags& tags = {});

}  // namespace vlm::text
