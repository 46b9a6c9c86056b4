#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "engine/text/jinja/syntax.h"
#include "engine/text/message.h"
#include "engine/text/prompt_text.h"

namespace vlm::text {

/// Renders as transformers' apply_chat_template does, with a generation prompt unless it continues.
class ChatTemplate {
 public:
  ChatTemplate(std::string_view source, const std::map<std::string, std::string>& named_tokens,
               ContentLayout layout);

  PromptText render(std::span<const Message> messages, const ChatSettings& settings = {}) const;

  /// A conversation of one short question, from which to learn the template's ways.
  PromptText render_sample(const Thinking& thinking = {}) const;
  /// What the template writes between a question and its answer.
  PromptText after_question() const;

 private:
  jinja::Block program_;
  jinja::Variables constants_;
  ContentLayout layout_;
};

}  // namespace vlm::text
