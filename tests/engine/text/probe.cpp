// Lets pytest reach the text code. Reads a JSON list of requests and writes a list of answers,
// each {"ok": ...} or {"error": message}. The one optional argument is a model, whose
// customs are in the first request.

#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "engine/text/jinja/interpreter.h"
#include "engine/text/jinja/json.h"
#include "engine/text/jinja/parser.h"
#include "engine/text/reply_stream.h"
#include "engine/text/text_codec.h"
#include "engine/text/tools/template_tools.h"
#include "loaders/checkpoint.h"

namespace {

using namespace vlm;
using namespace vlm::text;
using Json = nlohmann::ordered_json;

Json render(const Json& request) {
  jinja::Variables variables;
  for (const auto& [name, value] : request.at("variables").items())
    variables[name] = jinja::from_json(value.dump(), name);
  const jinja::Block block = jinja::parse(request.at("template").get<std::string>());
  return jinja::render(block, std::move(variables)).view();
}

/// A part is a string, or {"image": markup}.
Json chat(const TextCodec& codec, const Json& request) {
  std::vector<Message> messages;
  for (const Json& entry : request.at("chat")) {
    Message& message =
        messages.emplace_back(Message{entry.at("role"), {}, entry.value("reasoning", "")});
    message.tool_call_id = entry.value("tool_call_id", "");
    for (const Json& call : entry.value("calls", Json::array())) {
      message.tool_calls.push_back({call.at("id"), call.at("name"), call.at("arguments").dump()});
    }
    for (const Json& part : entry.at("parts")) {
      message.parts.push_back(part.is_string()
                                  ? MessagePart{MessagePart::Kind::Text, part}
                                  : MessagePart{MessagePart::Kind::Image, part.at("image")});
    }
  }
  Thinking thinking{.effort = request.value("effort", "")};
  if (request.contains("thinking")) thinking.enabled = request.at("thinking").get<bool>();
  ChatSettings settings{.thinking = thinking, .continues = request.value("continues", false)};
  if (request.contains("tools")) {
    settings.tools = Toolbox(request.at("tools").dump());
    settings.arguments_as_text = codec.call_customs(true).takes_arguments_as_text;
  }
  return codec.encode_chat(messages, settings);
}

/// The text of a reply, and then its calls.
Json read_reply(const TextCodec& codec, const Json& request) {
  const CallStream calls(codec.tokenizer(), *codec.call_customs(false).form,
                         Toolbox(request.at("tools").dump()), "");
  ReplyStream stream(codec.tokenizer(), {}, {}, 0, calls);
  ReplyStream::Piece all;
  for (const TokenId token : request.at("reply")) stream.push(token, all);
  stream.flush(all);
  Json parts = Json::array({all.answer});
  for (const ToolCall& call : all.calls) {
    parts.push_back({{"name", call.name}, {"arguments", Json::parse(call.arguments)}});
  }
  return parts;
}

ChatCustoms customs_of(const Json& request) {
  ChatCustoms customs{.layout = {request.value("image_marker", "")},
                      .chat_template = request.value("spare_template", ""),
                      .adds_bos = request.value("adds_bos", false)};
  if (request.contains("thinks")) customs.thinking = request.at("thinks").get<bool>();
  return customs;
}

Json decode(const TextCodec& codec, const Json& tokens) {
  OutputStream stream(codec.tokenizer());
  std::string text;
  for (const TokenId token : tokens) text += stream.push(token);
  return text += stream.flush();
}

Json answer(const std::optional<TextCodec>& codec, const Json& request) {
  if (!codec) return render(request);
  if (request.contains("raw")) return codec->encode_raw(request.at("raw").get<std::string>());
  if (request.contains("chat")) return chat(*codec, request);
  if (request.contains("reply")) return read_reply(*codec, request);
  if (request.contains("decode")) return decode(*codec, request.at("decode"));
  return std::vector(codec->end_tokens().begin(), codec->end_tokens().end());
}

}  // namespace

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  Json answers = Json::array();
  std::optional<TextCodec> codec;
  for (const Json& request : Json::parse(std::cin)) {
    try {
      if (argc > 1 && !codec) codec.emplace(loaders::Checkpoint(argv[1]), customs_of(request));
      answers.push_back({{"ok", answer(codec, request)}});
    } catch (const Error& error) {
      answers.push_back({{"error", error.what()}});
    }
  }
  std::cout << answers;
}
