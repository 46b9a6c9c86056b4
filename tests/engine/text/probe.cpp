// Lets pytest reach the text code. Reads a JSON list of requests and writes a list of answers,
// each {"ok": ...} or {"error": message}. The one optional argument is a model, whose
// customs are in the first request.

#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/error.h"
#include "engine/text/jinja/interpreter.h"
#include "engine/text/jinja/parser.h"
#include "engine/text/output_stream.h"
#include "engine/text/text_codec.h"
#include "loaders/checkpoint.h"

namespace {

using namespace vlm;
using namespace vlm::text;
using Json = nlohmann::ordered_json;
using jinja::Value;

Value to_value(const Json& json) {
  if (json.is_string()) return PromptText(json.get<std::string>(), Origin::User);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<std::int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_null()) return jinja::None();
  if (json.is_array()) {
    std::vector<Value> items;
    for (const Json& item : json) items.push_back(to_value(item));
    return Value::list(std::move(items));
  }
  std::vector<std::pair<Value, Value>> entries;
  for (const auto& [key, item] : json.items()) entries.emplace_back(to_value(key), to_value(item));
  return Value::dict(std::move(entries));
}

Json render(const Json& request) {
  jinja::Variables variables;
  for (const auto& [name, value] : request.at("variables").items())
    variables[name] = to_value(value);
  const jinja::Block block = jinja::parse(request.at("template").get<std::string>());
  return jinja::render(block, std::move(variables)).view();
}

/// A part is a string, or {"image": markup}.
Json chat(const TextCodec& codec, const Json& request) {
  std::vector<Message> messages;
  for (const Json& entry : request.at("chat")) {
    Message& message =
        messages.emplace_back(Message{entry.at("role"), {}, entry.value("reasoning", "")});
    for (const Json& part : entry.at("parts")) {
      message.parts.push_back(part.is_string()
                                  ? MessagePart{MessagePart::Kind::Text, part}
                                  : MessagePart{MessagePart::Kind::Image, part.at("image")});
    }
  }
  Thinking thinking{.effort = request.value("effort", "")};
  if (request.contains("thinking")) thinking.enabled = request.at("thinking").get<bool>();
  return codec.encode_chat(messages, thinking);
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
