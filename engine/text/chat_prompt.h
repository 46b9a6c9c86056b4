#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

#include "engine/text/message.h"
#include "engine/text/prompt_text.h"

namespace vlm::text {

/// Renders a chat template as transformers' apply_chat_template does with a generation prompt.
PromptText render_chat(std::string_view chat_template,
                       const std::map<std::string, std::string>& named_tokens,
                       std::span<const Message> messages, const ContentLayout& layout);

}  // namespace vlm::text
