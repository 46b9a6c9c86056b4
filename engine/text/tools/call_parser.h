#pragma once

#include <optional>
#include <string_view>

#include "engine/text/message.h"
#include "engine/text/tools/call_form.h"
#include "engine/text/tools/toolbox.h"

namespace vlm::text {

/// Reads what stands between a call's opening and closing tags. It and `form` are marked text. The
/// call has an id only if the form gives it one. A tool that `toolbox` lacks may be called too.
std::optional<ToolCall> parse_call(std::string_view body, const CallForm& form,
                                   const Toolbox& toolbox);

}  // namespace vlm::text
