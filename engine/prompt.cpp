#include "engine/prompt.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "engine/arguments.h"
#include "engine/text/tokenizer.h"
#include "engine/text/tools/template_tools.h"

namespace vlm::engine {
namespace {

using Kind = text::MessagePart::Kind;

/// Adds any image to `prompt`.
text::MessagePart read_part(const vlm_part& part, const models::Model& model, Prompt& prompt) {
  check_range<int>("a part's type", part.type, VLM_PART_TEXT, VLM_PART_IMAGE_PIXELS);
  if (part.type == VLM_PART_TEXT) {
    return {Kind::Text, std::string(require_text(part.data, part.size, "a text"))};
  }
  if (!model.vision) throw Error(ErrorCode::InvalidArgument, model.why_no_vision);
  ImageSource source(part);
  models::ImagePlan plan = model.vision->plan(source.size().width, source.size().height,
                                              prompt.image_options, std::ssize(prompt.images));
  prompt.images.push_back({std::move(source), std::move(plan), {}});
  return {Kind::Image, prompt.images.back().plan.markup};
}

text::Message read_message(const vlm_message& given, const models::Model& model, Prompt& prompt) {
  constexpr std::array<std::string_view, 4> kRoles = {"system", "user", "assistant", "tool"};
  text::Message message{.role = require(given.role, "a message's role")};
  if (std::ranges::count(kRoles, message.role) == 0) {
    fail(ErrorCode::InvalidArgument, "a message's role must be system, user, assistant or tool");
  }
  message.reasoning = require_text(given.reasoning, given.reasoning_size, "a message's reasoning");
  for (const vlm_tool_call& call :
       read_structs(given.tool_calls, given.tool_call_count, "a tool call")) {
    text::ToolCall& copy = message.tool_calls.emplace_back();
    if (call.id != nullptr) copy.id = call.id;
    copy.name = require(call.name, "a tool call's name");
    if (call.arguments != nullptr) copy.arguments = call.arguments;
  }
  if (message.role != "assistant" && !(message.reasoning.empty() && message.tool_calls.empty())) {
    fail(ErrorCode::InvalidArgument,
         "only an assistant's message can have reasoning or tool calls");
  }
  if (given.tool_call_id != nullptr) message.tool_call_id = given.tool_call_id;
  if (message.role != "tool" && !message.tool_call_id.empty()) {
    fail(ErrorCode::InvalidArgument, "only a tool's message can have a tool_call_id");
  }
  for (const vlm_part& part : read_structs(given.parts, given.part_count, "a part")) {
    message.parts.push_back(read_part(part, model, prompt));
  }
  return message;
}

std::vector<text::Message> read_messages(const vlm_request& request, const models::Model& model,
                                         Prompt& prompt) {
  std::vector<text::Message> messages;
  for (const vlm_message& given :
       read_structs(request.messages, request.message_count, "a message")) {
    messages.push_back(read_message(given, model, prompt));
  }
  if (messages.empty()) fail(ErrorCode::InvalidArgument, "the request has no messages");
  return messages;
}

models::ImageOptions read_image_options(const vlm_request& request) {
  models::ImageOptions options;
  if (check_range("max_slices", request.max_slices, 0, models::kMaxSlices) > 0) {
    options.max_slices = request.max_slices;
  }
  if (request.downsample != 0) options.downsample = request.downsample;
  return options;
}

text::Thinking read_thinking(const vlm_request& request) {
  check_range<int>("thinking", request.thinking, VLM_THINKING_AUTO, VLM_THINKING_OFF);
  text::Thinking thinking;
  if (request.thinking != VLM_THINKING_AUTO) thinking.enabled = request.thinking == VLM_THINKING_ON;
  if (request.reasoning_effort != nullptr) thinking.effort = request.reasoning_effort;
  return thinking;
}

/// Images stand where their parts do, unless the text marks their places as the template would.
std::string join_raw(const text::Message& message, std::string_view marker) {
  const bool is_marked = !marker.empty() && std::ranges::any_of(message.parts, [&](auto& part) {
    return part.kind == Kind::Text && part.text.find(marker) != std::string::npos;
  });
  std::string joined;
  for (const text::MessagePart& part : message.parts) {
    if (!is_marked || part.kind == Kind::Text) joined += part.text;
  }
  std::size_t next = 0;
  for (const text::MessagePart& part : message.parts) {
    if (!is_marked || part.kind == Kind::Text) continue;
    next = joined.find(marker, next);
    if (next == std::string::npos) break;  // place_images() reports it.
    joined.replace(next, marker.size(), part.text);
    next += part.text.size();
  }
  return joined;
}

void place_images(Prompt& prompt, std::string_view placeholder, const text::Tokenizer& tokenizer) {
  const std::optional<TokenId> id = tokenizer.find(placeholder);
  if (!id) fail(ErrorCode::BadModel, "the tokenizer lacks the image token {}", placeholder);
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(prompt.ids); ++row) {
    if (prompt.ids[row] == *id) rows.push_back(row);
  }
  Index needed = 0;
  for (PromptImage& image : prompt.images) {
    const Index first = needed;
    for (const models::ViewPlan& view : image.plan.views) needed += view.tokens;
    if (needed <= std::ssize(rows)) image.rows.assign(rows.begin() + first, rows.begin() + needed);
  }
  if (needed != std::ssize(rows)) {
    fail(ErrorCode::InvalidArgument,
         "the images need {} {} tokens, but the prompt has {}: give each image one place in it",
         needed, placeholder, rows.size());
  }
}

std::vector<TokenId> read_ids(const vlm_request& request, Index vocabulary) {
  if (request.message_count > 0) {
    fail(ErrorCode::InvalidArgument, "a request has either messages or prompt_ids, not both");
  }
  const std::span ids(require(request.prompt_ids, "prompt_ids"), request.prompt_count);
  for (const TokenId id : ids) check_range<Index>("a token of the prompt", id, 0, vocabulary - 1);
  return {ids.begin(), ids.end()};
}

void encode_raw(const vlm_request& request, const models::Model& model,
                const text::TextCodec& codec, Prompt& prompt) {
  if (request.thinking != VLM_THINKING_AUTO || request.reasoning_effort != nullptr) {
    fail(ErrorCode::InvalidArgument,
         "a raw prompt has no chat template to switch thinking in: write the tags into it");
  }
  if (!prompt.tools.empty()) {
    fail(ErrorCode::InvalidArgument, "a raw prompt has no chat template to put tools in");
  }
  const text::Tokenizer& tokenizer = codec.tokenizer();
  if (request.prompt_count > 0) {
    prompt.ids = read_ids(request, std::min(tokenizer.size(), model.decoder.vocabulary()));
    return;
  }
  const std::vector<text::Message> messages = read_messages(request, model, prompt);
  if (messages.size() > 1) {
    fail(ErrorCode::InvalidArgument, "a raw prompt is one message, not {}", messages.size());
  }
  prompt.ids = codec.encode_raw(join_raw(messages.front(), model.image_marker));
  if (request.add_bos) text::start_with(tokenizer.first_token(), prompt.ids);
}

void encode_chat(const vlm_request& request, const models::Model& model,
                 const text::TextCodec& codec, Prompt& prompt) {
  text::ChatSettings settings{read_thinking(request), prompt.tools};
  std::vector<text::Message> messages = read_messages(request, model, prompt);
  settings.continues = request.continue_message;
  if (settings.continues &&
      (messages.back().role != "assistant" || !messages.back().tool_calls.empty())) {
    fail(ErrorCode::InvalidArgument,
         "to be continued, the last message must be an assistant's, with no tool calls");
  }

  for (const text::Message& message : messages) prompt.earlier_calls += message.tool_calls.size();
  const bool has_results = std::ranges::count(messages, "tool", &text::Message::role) > 0;
  if (!prompt.tools.empty() || prompt.earlier_calls > 0 || has_results) {
    const text::CallCustoms customs = codec.call_customs(!prompt.tools.empty());
    prompt.call_form = customs.form;
    settings.arguments_as_text = customs.takes_arguments_as_text;
  }

  if (model.defaults.system_prompt && messages.front().role != "system") {
    messages.insert(messages.begin(), {"system", {{Kind::Text, *model.defaults.system_prompt}}});
  }
  prompt.ids = codec.encode_chat(messages, std::move(settings));
  prompt.answer_header = codec.answer_header();
}

}  // namespace

Prompt make_prompt(const vlm_request& request, const models::Model& model,
                   const text::TextCodec& codec) {
  Prompt prompt{.image_options = read_image_options(request)};
  if (request.tools != nullptr) prompt.tools = text::Toolbox(request.tools);
  const bool is_raw = request.raw || request.prompt_count > 0;
  (is_raw ? encode_raw : encode_chat)(request, model, codec, prompt);
  if (prompt.ids.empty()) fail(ErrorCode::InvalidArgument, "the prompt is empty");
  prompt.ends_in_text =
      (is_raw || request.continue_message) && codec.tokenizer().is_plain(prompt.ids.back());
  if (!prompt.images.empty()) place_images(prompt, model.vision->placeholder(), codec.tokenizer());
  return prompt;
}

}  // namespace vlm::engine
