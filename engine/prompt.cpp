#include "engine/prompt.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "engine/arguments.h"
#include "engine/text/tokenizer.h"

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

std::vector<text::Message> read_messages(const vlm_request& request, const models::Model& model,
                                         Prompt& prompt) {
  std::vector<text::Message> messages;
  for (const vlm_message& given :
       read_structs(request.messages, request.message_count, "a message")) {
    text::Message& message = messages.emplace_back();
    message.role = require(given.role, "a message's role");
    if (message.role != "system" && message.role != "user" && message.role != "assistant") {
      fail(ErrorCode::InvalidArgument, "a message's role must be system, user or assistant");
    }
    message.reasoning =
        require_text(given.reasoning, given.reasoning_size, "a message's reasoning");
    if (!message.reasoning.empty() && message.role != "assistant") {
      fail(ErrorCode::InvalidArgument, "only an assistant's message can have reasoning");
    }
    for (const vlm_part& part : read_structs(given.parts, given.part_count, "a part")) {
      message.parts.push_back(read_part(part, model, prompt));
    }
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
  if (request.raw && (thinking.enabled || !thinking.effort.empty())) {
    fail(ErrorCode::InvalidArgument,
         "a raw prompt has no chat template to switch thinking in: write the tags into it");
  }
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

}  // namespace

Prompt make_prompt(const vlm_request& request, const models::Model& model,
                   const text::TextCodec& codec) {
  Prompt prompt{.image_options = read_image_options(request)};
  const text::Thinking thinking = read_thinking(request);
  std::vector<text::Message> messages = read_messages(request, model, prompt);

  if (request.raw) {
    if (messages.size() > 1) {
      fail(ErrorCode::InvalidArgument, "a raw prompt is one message, not {}", messages.size());
    }
    prompt.ids = codec.encode_raw(join_raw(messages.front(), model.image_marker));
  } else {
    if (model.defaults.system_prompt && messages.front().role != "system") {
      messages.insert(messages.begin(), {"system", {{Kind::Text, *model.defaults.system_prompt}}});
    }
    prompt.ids = codec.encode_chat(messages, thinking);
    prompt.answer_header = codec.answer_header();
  }

  if (prompt.ids.empty()) fail(ErrorCode::InvalidArgument, "the prompt is empty");
  if (!prompt.images.empty()) place_images(prompt, model.vision->placeholder(), codec.tokenizer());
  return prompt;
}

}  // namespace vlm::engine
