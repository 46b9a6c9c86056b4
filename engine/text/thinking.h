#pragma once

#include <string_view>

#include "engine/text/message.h"

namespace vlm::text {

class ChatTemplate;

/// The tags around a model's reasoning.
inline constexpr std::string_view kThinkOpen = "<think>";
inline constexpr std::string_view kThinkClose = "</think>";

/// Templates ignore a setting that they lack. This refuses it, and says what they do offer.
void check_thinking(const ChatTemplate& chat_template, const Thinking& thinking);

}  // namespace vlm::text
