#include "engine/text/chat_prompt.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/text/jinja/interpreter.h"
#include "engine/text/jinja/json.h"
#include "engine/text/jinja/parser.h"
#include "engine/text/unicode.h"

namespace vlm::text {
namespace {

using jinja::Value;

constexpr std::string_view kSampleQuestion = "¿?";
/// Shows where the text of a message that is to be continued ends.
constexpr std::string_view kEndMark = "¿end? ";

bool is_image(const MessagePart& part) { return part.kind == MessagePart::Kind::Image; }

/// Templates build control tokens such as <|user|> from roles, which only the usual ones may do.
PromptText role_text(std::string_view role) {
  constexpr std::array<std::string_view, 5> kUsualRoles = {"system", "developer", "user",
                                                           "assistant", "tool"};
  return PromptText(role, std::ranges::count(kUsualRoles, role) > 0 ? Origin::Model : Origin::User);
}

Value joined_content(const Message& message) {
  PromptText content;
  for (const MessagePart& part : message.parts) {
    if (&part != &message.parts.front()) content.append("\n");
    content.append(part.text, is_image(part) ? Origin::Model : Origin::User);
  }
  return content;
}

Value listed_content(const Message& message) {
  std::vector<Value> content;
  content.reserve(message.parts.size());
  for (const MessagePart& part : message.parts) {
    content.push_back(
        is_image(part)
            ? Value::dict({{"type", "image"}})
            : Value::dict({{"type", "text"}, {"text", PromptText(part.text, Origin::User)}}));
  }
  return Value::list(std::move(content));
}

Value user_text(std::string_view text, std::string_view what) {
  require_utf8(text, what);
  return PromptText(text, Origin::User);
}

Value call_value(const ToolCall& call, const std::string& message, bool arguments_as_text) {
  const std::string what = "the text of a tool call's arguments in " + message;
  // Clients send a call without arguments either way.
  const std::string json = call.arguments.empty() ? "{}" : call.arguments;
  const Value arguments = jinja::from_json(json, what);
  if (arguments.if_dict() == nullptr) {
    fail(ErrorCode::InvalidArgument, "{} is not a JSON object", what);
  }
  const Value function =
      Value::dict({{"name", user_text(call.name, message)},
                   {"arguments", arguments_as_text ? user_text(json, what) : arguments}});
  return Value::dict(
      {{"id", user_text(call.id, message)}, {"type", "function"}, {"function", function}});
}

Value message_value(const Message& message, const std::string& name, const ContentLayout& layout,
                    const ChatSettings& settings) {
  require_utf8(message.role, "the role of " + name);
  for (const MessagePart& part : message.parts) require_utf8(part.text, name);
  // Some templates print a tool's list of parts as Python would.
  const bool is_plain_result =
      message.role == "tool" && std::ranges::none_of(message.parts, is_image);
  const Value content = layout.image_marker.empty() || is_plain_result ? joined_content(message)
                                                                       : listed_content(message);
  std::vector<std::pair<Value, Value>> fields = {{"role", role_text(message.role)},
                                                 {"content", content}};
  if (!message.reasoning.empty()) {
    fields.emplace_back("reasoning_content",
                        user_text(message.reasoning, "the reasoning of " + name));
  }
  if (!message.tool_call_id.empty()) {
    fields.emplace_back("tool_call_id", user_text(message.tool_call_id, name));
  }
  std::vector<Value> calls;
  calls.reserve(message.tool_calls.size());
  for (const ToolCall& call : message.tool_calls) {
    calls.push_back(call_value(call, name, settings.arguments_as_text));
  }
  if (!calls.empty()) fields.emplace_back("tool_calls", Value::list(std::move(calls)));
  return Value::dict(std::move(fields));
}

Message with_end_mark(Message message) {
  if (message.parts.empty() || is_image(message.parts.back())) message.parts.emplace_back();
  message.parts.back().text += kEndMark;
  return message;
}

Value messages_value(std::span<const Message> messages, const ContentLayout& layout,
                     const ChatSettings& settings) {
  std::vector<Value> values;
  for (const Message& message : messages) {
    const std::string name = fmt::format("message {}", values.size() + 1);
    const bool is_open = settings.continues && &message == &messages.back();
    values.push_back(is_open ? message_value(with_end_mark(message), name, layout, settings)
                             : message_value(message, name, layout, settings));
  }
  return Value::list(std::move(values));
}

/// A template that trims a message trims its mark, and then the text before that is trimmed too.
PromptText up_to_end_mark(const PromptText& prompt) {
  const std::string_view text = prompt.view();
  std::size_t end = text.rfind(kEndMark.substr(0, kEndMark.size() - 1));
  if (end == PromptText::npos) {
    fail(ErrorCode::Unsupported, "this model's chat template drops the message to be continued");
  }
  if (!text.substr(end).starts_with(kEndMark))
    end -= trailing_size(text.substr(0, end), is_white_space);
  return prompt.slice(0, end);
}

PromptText with_image_markup(const PromptText& prompt, std::span<const Message> messages,
                             std::string_view marker) {
  std::vector<std::string_view> markups;
  for (const Message& message : messages) {
    for (const MessagePart& part : message.parts) {
      if (is_image(part)) markups.emplace_back(part.text);
    }
  }
  std::vector<std::size_t> places;
  for (std::size_t at = 0; (at = prompt.view().find(marker, at)) != PromptText::npos;
       at += marker.size()) {
    if (prompt.origin(at, at + marker.size()) == Origin::Model) places.push_back(at);
  }
  if (places.size() != markups.size()) {
    fail(ErrorCode::BadModel, "the chat template wrote {} {} times for {} images", marker,
         places.size(), markups.size());
  }

  PromptText result;
  std::size_t done = 0;
  for (std::size_t image = 0; image < places.size(); ++image) {
    result.append(prompt, done, places[image]);
    result.append(markups[image]);
    done = places[image] + marker.size();
  }
  result.append(prompt, done);
  return result;
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source,
                           const std::map<std::string, std::string>& named_tokens,
                           ContentLayout layout)
    : program_(jinja::parse(source)),
      constants_{{"documents", jinja::None()}},
      layout_(std::move(layout)) {
  for (const auto& [name, spelling] : named_tokens) constants_.emplace(name, PromptText(spelling));
}

PromptText ChatTemplate::render(std::span<const Message> messages,
                                const ChatSettings& settings) const {
  const Thinking& thinking = settings.thinking;
  jinja::Variables variables = constants_;
  variables.emplace("messages", messages_value(messages, layout_, settings));
  variables.emplace("tools", settings.tools.value());
  variables.emplace("add_generation_prompt", !settings.continues);
  if (thinking.enabled) {
    variables.emplace("enable_thinking", *thinking.enabled);
    variables.emplace("thinking", *thinking.enabled);  // DeepSeek's and Kimi's name for it.
    variables.emplace("thinking_mode", *thinking.enabled ? "enabled" : "disabled");  // MiniMax's.
  }
  if (!thinking.effort.empty()) {
    variables.emplace("reasoning_effort", PromptText(thinking.effort, Origin::User));
  }

  PromptText prompt = jinja::render(program_, std::move(variables));
  if (settings.continues) prompt = up_to_end_mark(prompt);
  if (layout_.image_marker.empty()) return prompt;
  return with_image_markup(prompt, messages, layout_.image_marker);
}

PromptText ChatTemplate::render_sample(const Thinking& thinking) const {
  const Message question{"user", {{MessagePart::Kind::Text, std::string(kSampleQuestion)}}};
  return render({&question, 1}, {thinking});
}

PromptText ChatTemplate::after_question() const {
  const PromptText sample = render_sample();
  const std::size_t question = sample.view().rfind(kSampleQuestion);
  if (question == PromptText::npos) return {};
  return sample.slice(question + kSampleQuestion.size());
}

}  // namespace vlm::text
