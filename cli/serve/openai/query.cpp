#include "cli/serve/openai/query.h"

#include <span>

namespace vlm::cli::serve {
namespace {

const char* c_string_or_null(const std::optional<std::string>& text) {
  return text ? text->c_str() : nullptr;
}

/// Messages as the library takes them.
class MessageViews {
 public:
  explicit MessageViews(std::span<const Message> messages) {
    for (const Message& each : messages) add(each);
  }

  std::span<const vlm_message> get() const { return views_; }

 private:
  void add(const Message& source) {
    std::vector<vlm_part>& parts = parts_.emplace_back();
    for (const Part& part : source.parts) {
      parts.push_back(part.is_image() ? image_part(std::as_bytes(std::span(part.data)))
                                      : text_part(part.data));
    }
    std::vector<vlm_tool_call>& calls = calls_.emplace_back();
    for (const ToolCall& call : source.tool_calls) {
      calls.push_back(
          {sizeof(vlm_tool_call), call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
    }
    vlm_message& view = views_.emplace_back(message(source.role.c_str(), parts, source.reasoning));
    view.tool_calls = calls.data();
    view.tool_call_count = calls.size();
    view.tool_call_id = c_string_or_null(source.tool_call_id);
  }

  std::vector<std::vector<vlm_part>> parts_;
  std::vector<std::vector<vlm_tool_call>> calls_;
  std::vector<vlm_message> views_;
};

}  // namespace

Result Query::generate(const Engine& engine, std::size_t choice, const Cancel& cancel,
                       const Callbacks& callbacks) const {
  const Prompt& prompt = prompt_of(choice);
  const MessageViews messages(prompt.messages);
  std::vector<const char*> stop_strings;
  stop_strings.reserve(stop.size());
  for (const std::string& text : stop) stop_strings.push_back(text.c_str());

  Request request = settings;
  request.messages = messages.get().data();
  request.message_count = messages.get().size();
  request.prompt_ids = prompt.ids.data();
  request.prompt_count = prompt.ids.size();
  request.raw = request.add_bos = endpoint == Endpoint::Text && prompt.ids.empty();
  request.seed += choice % samples;
  request.stop = stop_strings.data();
  request.stop_count = stop_strings.size();
  request.logit_bias = logit_bias.data();
  request.logit_bias_count = logit_bias.size();
  request.reasoning_effort = c_string_or_null(reasoning_effort);
  request.json_schema = c_string_or_null(json_schema);
  request.tools = c_string_or_null(tools);
  request.tool_name = c_string_or_null(tool_name);
  request.cancel = cancel.get();
  return engine.generate(request, callbacks);
}

}  // namespace vlm::cli::serve
