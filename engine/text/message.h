#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/text/tools/toolbox.h"

namespace vlm::text {

struct MessagePart {
  enum class Kind {
    Text,   ///< A user's words. They never become a control token, whatever they quote.
    Image,  ///< The model family's markup for one image, in which special tokens are read.
  };

  Kind kind = Kind::Text;
  std::string text;
};

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  ///< A JSON object.

  bool operator==(const ToolCall&) const = default;
};

struct Message {
  std::string role;  ///< Such as "system", "user" or "assistant".
  std::vector<MessagePart> parts;
  std::string reasoning;  ///< What an assistant thought first. The template keeps or drops it.
  std::vector<ToolCall> tool_calls;
  std::string tool_call_id;  ///< The call that a tool's message answers.
};

/// What is asked of a chat template. What is unset or empty is left to it.
struct Thinking {
  std::optional<bool> enabled;
  std::string effort;
};

struct ChatSettings {
  Thinking thinking;
  Toolbox tools;
  bool arguments_as_text = false;  ///< How the template wants those of a call.
  bool continues = false;          ///< The prompt ends in the last message's text.
};

/// How a model family hands a message's content to its chat template.
struct ContentLayout {
  /// Empty: content is one string, the parts joined by a newline, with image markup inline.
  /// Otherwise content is a list of {type: text, text} and {type: image}. The template writes this
  /// marker for each image, and the marker is then replaced by that image's markup.
  std::string image_marker;
};

}  // namespace vlm::text
