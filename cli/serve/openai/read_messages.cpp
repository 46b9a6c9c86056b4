#include "cli/serve/openai/read_messages.h"

#include <optional>

namespace vlm::cli::serve {
namespace {

std::string read_role(const Field& field) {
  const std::string role = field.one_of({"system", "developer", "user", "assistant", "tool"});
  return role == "developer" ? "system" : role;
}

ToolCall read_tool_call(Field& call) {
  if (const Field type = call["type"]) type.one_of({"function"});
  const Field id = call["id"];
  Field function = call["function"];
  const Field arguments = function["arguments"];
  ToolCall read;
  if (id) read.id = id.c_string();
  read.name = function["name"].c_string();
  read.arguments = arguments.is_object() ? arguments.json() : arguments.c_string();
  if (read.arguments.empty()) read.arguments = "{}";  // Some clients' call of a tool with none.
  return read;
}

/// Clients send back whole replies with marks of their own, so unknown keys are passed over. Those
/// that hold something for the model are refused.
class MessageReader {
 public:
  bool has_low_detail() const { return is_low_ == true; }

  Message read(Field& field) {
    Message message;
    message.role = read_role(field["role"]);
    for (const char* key : {"images", "audio", "function_call"}) {
      if (const Field other = field[key]; other && !other.equals("[]")) {
        other.refuse(
            "is not supported: a message has content, with image_url parts, and tool_calls");
      }
    }
    for (const char* key : {"reasoning", "reasoning_content"}) {
      if (const Field reasoning = field[key]) message.reasoning = reasoning.take_text();
    }
    if (const Field calls = field["tool_calls"]) {
      for (Field& call : calls.items()) message.tool_calls.push_back(read_tool_call(call));
    }
    if (const Field id = field["tool_call_id"]) message.tool_call_id = id.c_string();

    const Field content = field["content"];
    if (content.is_list()) {
      for (Field& part : content.items()) message.parts.push_back(read_part(part));
    } else if (content.is_text()) {
      message.parts.push_back({content.take_text()});
    } else if (content || message.role != "assistant") {
      content.refuse("must be a string or an array of parts");
    }
    if (message.parts.empty()) message.parts.emplace_back();
    return message;
  }

 private:
  Part read_part(Field& part) {
    const std::string type = part["type"].one_of({"text", "image_url", "refusal"});
    if (type != "image_url") return {part[type].take_text()};

    Field image = part["image_url"];
    Field& holder = image.is_text() ? part : image;
    note_detail(holder["detail"]);
    const Field url = image.is_text() ? image : image["url"];
    return {url.c_string(), url.path()};
  }

  void note_detail(const Field& field) {
    const bool is_low = field && field.one_of({"auto", "low", "high"}) == "low";
    if (is_low_ == !is_low) field.refuse("must be low for all of a request's images, or for none");
    is_low_ = is_low;
  }

  std::optional<bool> is_low_;
};

}  // namespace

void read_messages(const Field& messages, Query& query) {
  MessageReader reader;
  Prompt& prompt = query.prompts.emplace_back();
  for (Field& message : messages.items()) prompt.messages.push_back(reader.read(message));
  if (prompt.messages.empty()) messages.refuse("is empty");
  if (reader.has_low_detail()) query.settings.max_slices = 1;
}

}  // namespace vlm::cli::serve
