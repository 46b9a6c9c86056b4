#include "engine/text/tools/template_tools.h"

#include <string>
#include <vector>

#include "base/error.h"

namespace vlm::text {
namespace {

constexpr std::string_view kName = "sample_tool";
constexpr std::string_view kKey = "sample_key";
constexpr std::string_view kId = "functions.sample_tool:0";  // Kimi's template prints it.
constexpr std::string_view kResult = "sample result";

const Toolbox& sample_toolbox() {
  static const Toolbox kToolbox(fmt::format(
      R"([{{"type": "function", "function": {{"name": "{}", "description": "", "parameters":
           {{"type": "object", "properties": {{"{}": {{"type": "string"}}}}}}}}}}])",
      kName, kKey));
  return kToolbox;
}

std::vector<Message> sample_conversation() {
  std::vector<Message> messages(3);
  messages[0].role = "user";
  messages[0].parts.push_back({MessagePart::Kind::Text, "?"});
  messages[1].role = "assistant";
  messages[1].tool_calls.push_back(
      {std::string(kId), std::string(kName), fmt::format(R"({{"{}": "x"}})", kKey)});
  messages[2].role = "tool";
  messages[2].parts.push_back({MessagePart::Kind::Text, std::string(kResult)});
  messages[2].tool_call_id = kId;
  return messages;
}

bool mentions(const PromptText& text, std::string_view words) {
  return text.view().find(words) != PromptText::npos;
}

}  // namespace

CallCustoms find_call_customs(const ChatTemplate& chat_template, bool needs_tools) {
  const std::vector<Message> sample = sample_conversation();
  ChatSettings settings{.tools = sample_toolbox()};
  if (needs_tools && !mentions(chat_template.render({sample.data(), 1}, settings), kName)) {
    fail(ErrorCode::Unsupported,
         "this model's chat template has no place for tools: use a model that was made for them");
  }

  std::string reason;
  for (const bool as_text : {false, true}) {
    settings.arguments_as_text = as_text;
    try {
      const PromptText prompt = chat_template.render(sample, settings);
      const CallForm* form = find_call_form(prompt.view(), kName, kKey);
      if (form != nullptr && mentions(prompt, kResult)) return {form, as_text};
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Cancelled) throw;
      if (!as_text) reason = fmt::format(" ({})", error.what());
    }
  }
  fail(ErrorCode::Unsupported,
       "this model's chat template does not write tool calls and their results in a form that is "
       "supported{}",
       reason);
}

}  // namespace vlm::text
