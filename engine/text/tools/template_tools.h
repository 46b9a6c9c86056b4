#pragma once

#include "engine/text/chat_prompt.h"
#include "engine/text/tools/call_form.h"

namespace vlm::text {

/// How a chat template deals with calls.
struct CallCustoms {
  const CallForm* form = nullptr;
  bool takes_arguments_as_text = false;  ///< In place of a dict.
};

/// Learns it from a sample conversation. Templates ignore what they have no place for, so this
/// refuses one that would drop calls, their results or, if it `needs_tools`, the tools.
CallCustoms find_call_customs(const ChatTemplate& chat_template, bool needs_tools);

}  // namespace vlm::text
