#include "cli/serve/openai/reply.h"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <random>

#include "cli/finish_reason.h"
#include "cli/support/text.h"

namespace vlm::cli::serve {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kLastEvent = "data: [DONE]\n\n";
constexpr float kLeastLogprob = -9999;  // OpenAI's, since JSON has no infinity.

/// A token or a quoted header may hold part of a character.
std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string event(const Json& json) { return "data: " + dump(json) + "\n\n"; }

std::string random_id(std::string_view prefix) {
  std::random_device entropy;
  return fmt::format("{}-{:08x}{:08x}{:08x}", prefix, entropy(), entropy(), entropy());
}

Json tool_calls_json(const Result& result, bool with_index) {
  Json calls = Json::array();
  for (const vlm_tool_call& call : result.tool_calls()) {
    Json json = {{"id", call.id},
                 {"type", "function"},
                 {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
    if (with_index) json["index"] = calls.size();
    calls.push_back(std::move(json));
  }
  return calls;
}

/// With llama.cpp's names, where it has them.
Json timings_json(const Result& result) {
  const auto rate = [](double count, double seconds) { return seconds > 0 ? count / seconds : 0; };
  const std::size_t computed = result->prompt_count - result->cached_count;
  return {{"cache_n", result->cached_count},
          {"prompt_n", computed},
          {"prompt_ms", 1000 * result->prefill_s},
          {"prompt_per_second", rate(computed, result->prefill_s)},
          {"predicted_n", result->token_count},
          {"predicted_ms", 1000 * result->decode_s},
          {"predicted_per_second", rate(result->token_count - 1, result->decode_s)},
          {"draft_n", result->drafted_count},
          {"draft_n_accepted", result->accepted_count},
          {"image_decode_ms", 1000 * result->image_decode_s},
          {"encode_ms", 1000 * result->encode_s},
          {"first_token_ms", 1000 * result->first_token_s}};
}

float finite(const vlm_logprob& token) { return std::max(token.logprob, kLeastLogprob); }

Json chat_logprobs(const Engine& engine, std::span<const ScoredToken> tokens) {
  const auto describe = [&](const vlm_logprob& token) -> Json {
    const std::string_view bytes = engine.token_bytes(token.id);
    return {{"token", bytes},
            {"logprob", finite(token)},
            {"bytes", std::vector<unsigned char>(bytes.begin(), bytes.end())}};
  };
  Json content = Json::array();
  for (const ScoredToken& token : tokens) {
    Json& likeliest = content.emplace_back(describe(token.chosen))["top_logprobs"] = Json::array();
    for (const vlm_logprob& other : token.likeliest) likeliest.push_back(describe(other));
  }
  return {{"content", std::move(content)}};
}

/// Tokens are keys here, so those that hold part of a character are spelled apart.
Json text_logprobs(const Engine& engine, std::span<const ScoredToken> tokens,
                   std::size_t& characters) {
  Json json;
  for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
    json[key] = Json::array();
  }
  for (const ScoredToken& token : tokens) {
    const std::string_view bytes = engine.token_bytes(token.chosen.id);
    json["tokens"].push_back(escape_invalid(bytes));
    json["token_logprobs"].push_back(finite(token.chosen));
    Json& likeliest = json["top_logprobs"].emplace_back(Json::object());
    for (const vlm_logprob& other : token.likeliest) {
      likeliest.emplace(escape_invalid(engine.token_bytes(other.id)), finite(other));
    }
    likeliest[escape_invalid(bytes)] = finite(token.chosen);
    json["text_offset"].push_back(characters);
    characters += std::ranges::count_if(bytes, [](char byte) { return (byte & 0xC0) != 0x80; });
  }
  return json;
}

Json error_object(const RequestError& error) {
  const Status status = error.status();
  const char* type = status >= Status::Internal       ? "server_error"
                     : status == Status::Unauthorized ? "authentication_error"
                     : status == Status::Forbidden    ? "permission_error"
                                                      : "invalid_request_error";
  return {{"error",
           {{"message", error.what()},
            {"type", type},
            {"param", error.field().empty() ? Json() : Json(error.field())},
            {"code", nullptr}}}};
}

}  // namespace

Reply::Reply(const Engine& engine, const std::string& model, const Query& query)
    : engine_(engine),
      model_(model),
      query_(query),
      id_(random_id(is_chat() ? "chatcmpl" : "cmpl")),
      created_(std::time(nullptr)),
      characters_(query.choice_count()) {}

std::string Reply::whole(std::span<const Delta> choices) {
  Json list = Json::array();
  for (std::size_t index = 0; index < choices.size(); ++index) {
    const Delta& delta = choices[index];
    const Result& result = delta.result.value();
    Json content = {{"content", echo(index) + delta.text}};
    if (is_chat()) content["role"] = "assistant";
    if (!delta.reasoning.empty()) content["reasoning_content"] = delta.reasoning;
    if (result->tool_call_count > 0) {
      content["tool_calls"] = tool_calls_json(result, false);
      if (delta.text.empty()) content["content"] = nullptr;
    }
    list.push_back(choice_json(index, std::move(content), logprobs_json(index, delta),
                               name_of(result->finish_reason)));
    count(index, result);
  }
  Json json = envelope(std::move(list));
  json["usage"] = usage_json();
  json["timings"] = timings_json(choices.front().result.value());
  return dump(json);
}

std::string Reply::opening_events() const {
  std::string text;
  for (std::size_t index = 0; index < query_.choice_count(); ++index) {
    Json content = {{"content", echo(index)}};
    if (is_chat()) content["role"] = "assistant";
    text += event(envelope(Json::array({choice_json(index, std::move(content), {}, {})})));
  }
  return text;
}

std::string Reply::events(std::span<const Delta> choices) {
  std::string text;
  for (std::size_t index = 0; index < choices.size(); ++index) {
    const auto chunk = [&](Json content, Json logprobs = {}, Json finish_reason = {}) {
      return envelope(Json::array(
          {choice_json(index, std::move(content), std::move(logprobs), std::move(finish_reason))}));
    };
    const Delta& delta = choices[index];
    if (!delta.reasoning.empty()) text += event(chunk({{"reasoning_content", delta.reasoning}}));
    if (!delta.text.empty() || !delta.tokens.empty()) {
      text += event(chunk({{"content", delta.text}}, logprobs_json(index, delta)));
    }
    if (!delta.result) continue;

    const Result& result = *delta.result;
    if (result->tool_call_count > 0) {
      text += event(chunk({{"tool_calls", tool_calls_json(result, true)}}));
    }
    Json last = chunk(Json::object(), {}, name_of(result->finish_reason));
    last["timings"] = timings_json(result);
    text += event(last);
    count(index, result);
  }
  if (!is_complete()) return text;
  if (query_.streams_usage) {
    Json json = envelope(Json::array());
    json["usage"] = usage_json();
    text += event(json);
  }
  return text += kLastEvent;
}

Json Reply::envelope(Json choices) const {
  const char* chat_kind = query_.stream ? "chat.completion.chunk" : "chat.completion";
  return {{"id", id_},
          {"object", is_chat() ? chat_kind : "text_completion"},
          {"created", created_},
          {"model", model_},
          {"choices", std::move(choices)}};
}

/// `content` has a chat message's keys, which a text completion holds in the choice itself.
Json Reply::choice_json(std::size_t index, Json content, Json logprobs, Json finish_reason) const {
  Json json = {{"index", index}};
  if (is_chat()) {
    json[query_.stream ? "delta" : "message"] = std::move(content);
  } else {
    json["text"] = content.value("content", "");
    content.erase("content");
    json.update(content);
  }
  json["finish_reason"] = std::move(finish_reason);
  json["logprobs"] = std::move(logprobs);
  return json;
}

Json Reply::logprobs_json(std::size_t index, const Delta& delta) {
  if (!query_.settings.logprobs) return nullptr;
  return is_chat() ? chat_logprobs(engine_, delta.tokens)
                   : text_logprobs(engine_, delta.tokens, characters_[index]);
}

std::string Reply::echo(std::size_t index) const {
  if (!query_.echo) return {};
  const Prompt& prompt = query_.prompt_of(index);
  if (prompt.ids.empty()) return prompt.messages.front().parts.front().data;
  std::string text;
  for (const std::int32_t id : prompt.ids) text += engine_.token_bytes(id);
  return text;
}

void Reply::count(std::size_t index, const Result& result) {
  ++ended_;
  usage_.generated += result->token_count;
  usage_.reasoning += result->reasoning_count;
  if (index % query_.samples != 0) return;  // A prompt counts once, however many answers it has.
  usage_.prompt += result->prompt_count;
  usage_.cached += result->cached_count;
}

Json Reply::usage_json() const {
  return {{"prompt_tokens", usage_.prompt},
          {"completion_tokens", usage_.generated},
          {"total_tokens", usage_.prompt + usage_.generated},
          {"prompt_tokens_details", {{"cached_tokens", usage_.cached}}},
          {"completion_tokens_details", {{"reasoning_tokens", usage_.reasoning}}}};
}

std::string error_json(const RequestError& error) { return dump(error_object(error)); }

std::string error_events(const RequestError& error) {
  return event(error_object(error)) += kLastEvent;
}

std::string model_json(const std::string& model, const vlm_engine_info& info,
                       std::int64_t created) {
  return dump({{"id", model},
               {"object", "model"},
               {"created", created},
               {"owned_by", "vlm"},
               {"max_model_len", info.context},
               {"vision", info.has_vision}});
}

}  // namespace vlm::cli::serve
