#include "cli/serve/openai/read_query.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>

#include "cli/serve/openai/field.h"
#include "cli/serve/openai/read_messages.h"

namespace vlm::cli::serve {
namespace {

constexpr int kMostTopLogprobs = 20;
constexpr std::size_t kMostStopStrings = 64;
constexpr std::size_t kMostStopBytes = 1024;

/// Labels and hints, which cannot change an answer.
constexpr std::array<std::string_view, 8> kWithoutEffect = {
    "metadata",          "model",        "prediction", "prompt_cache_key", "prompt_cache_retention",
    "safety_identifier", "service_tier", "user"};

/// A feature that this server lacks, and the value that does not ask for it.
struct Neutral {
  std::string_view key;
  std::string_view json;
};

constexpr std::array<Neutral, 18> kNeutralValues{{
    {"best_of", "1"},
    {"cache_prompt", "true"},
    {"echo", "false"},
    {"functions", "[]"},
    {"grammar", R"("")"},
    {"include_stop_str_in_output", "false"},
    {"length_penalty", "1"},
    {"min_tokens", "0"},
    {"mirostat", "0"},
    {"modalities", R"(["text"])"},
    {"n_probs", "0"},
    {"skip_special_tokens", "true"},
    {"stop_token_ids", "[]"},
    {"store", "false"},
    {"suffix", R"("")"},
    {"typical_p", "1"},
    {"use_beam_search", "false"},
    {"verbosity", R"("medium")"},
}};

void refuse_the_rest(const Field& body) {
  for (const auto& [key, field] : body.other_members()) {
    if (std::ranges::count(kWithoutEffect, key) > 0) continue;
    const auto* neutral = std::ranges::find(kNeutralValues, key, &Neutral::key);
    if (neutral == kNeutralValues.end()) field.refuse("is not supported: leave it out");
    if (!field.equals(neutral->json)) {
      field.refuse("is not supported, except as " + std::string(neutral->json));
    }
  }
}

void read_flag(const Field& field, bool& target) {
  if (field) target = field.flag();
}

void read_real(const Field& field, float& target, float least, float most) {
  if (field) target = field.real(least, most);
}

/// -1 is llama.cpp's and vLLM's way to ask for no limit, which the library calls 0.
void read_limit(const Field& field, std::int32_t& target, int least) {
  if (field) target = field.equals("-1") ? 0 : field.integer(least);
}

std::uint64_t random_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

void read_sampling(Field& body, Query& query) {
  Request& settings = query.settings;
  read_real(body["temperature"], settings.temperature, 0, 100);
  read_limit(body["top_k"], settings.top_k, 0);
  read_real(body["top_p"], settings.top_p, 0, 1);
  read_real(body["min_p"], settings.min_p, 0, 1);
  for (const char* key : {"repeat_penalty", "repetition_penalty"}) {
    read_real(body[key], settings.repeat_penalty, 0.01F, 100);
  }
  read_real(body["presence_penalty"], settings.presence_penalty, -2, 2);
  read_real(body["frequency_penalty"], settings.frequency_penalty, -2, 2);
  if (const Field seed = body["seed"]) settings.seed = seed.bits();
  if (settings.seed == kDrawnSeed) settings.seed = random_seed();
  if (const Field samples = body["n"]) query.samples = samples.integer(1);

  const Field biases = body["logit_bias"];
  if (!biases) return;
  for (const auto& [key, bias] : biases.other_members()) {
    std::int32_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || end != key.data() + key.size()) bias.refuse("is not a token's id");
    query.logit_bias.push_back({id, bias.real(-100, 100)});
  }
}

void read_ending(Field& body, Query& query) {
  for (const char* key : {"n_predict", "max_tokens", "max_completion_tokens"}) {
    read_limit(body[key], query.settings.max_tokens, 1);
  }
  read_flag(body["ignore_eos"], query.settings.ignore_eos);

  const Field stop = body["stop"];
  if (!stop) return;
  const std::vector<Field> strings = stop.is_list() ? stop.items() : std::vector{stop};
  if (strings.size() > kMostStopStrings) {
    stop.refuse("has more than " + std::to_string(kMostStopStrings) + " strings");
  }
  for (const Field& field : strings) {
    std::string text = field.c_string();
    if (text.size() > kMostStopBytes) {
      field.refuse("is longer than " + std::to_string(kMostStopBytes) + " bytes");
    }
    if (!text.empty()) query.stop.push_back(std::move(text));
  }
}

void read_streaming(Field& body, Query& query) {
  read_flag(body["stream"], query.stream);
  Field options = body["stream_options"];
  if (!options) return;
  read_flag(options["include_usage"], query.streams_usage);
  for (const auto& [key, field] : options.other_members()) {
    if (!field.equals("false")) field.refuse("is not supported, except as false");
  }
}

std::string read_schema(const Field& field) {
  if (!field.is_object()) field.refuse("must be a JSON Schema, as an object");
  return field.json();
}

void read_format(Field& body, Query& query) {
  const Field bare_schema = body["json_schema"];  // llama.cpp's.
  if (bare_schema) query.json_schema = read_schema(bare_schema);
  Field format = body["response_format"];
  if (!format) return;
  if (bare_schema) bare_schema.refuse("cannot be given with response_format");

  const std::string name = format["type"].one_of({"text", "json_object", "json_schema"});
  if (name != "text" && format["schema"]) {  // llama.cpp's too.
    query.json_schema = read_schema(format["schema"]);
  } else if (name == "json_schema") {
    query.json_schema = read_schema(format["json_schema"]["schema"]);
  } else if (name == "json_object") {
    query.json_schema = VLM_ANY_JSON_OBJECT;
  }
  for (const auto& [key, field] : format.other_members()) {
    field.refuse("does not go with the type " + name);
  }
}

/// A request's choice replaces the whole of the server's, so that the two cannot conflict.
void read_thinking(Field& body, Query& query) {
  std::optional<bool> thinks;
  std::optional<std::string> effort;
  const auto choose = [&](const Field& field, bool on) {
    if (thinks == !on) field.refuse("contradicts the request's other choice of thinking");
    thinks = on;
  };
  const auto read_effort = [&](const Field& field) {
    if (!field) return;
    const std::string level = field.c_string();
    if (level == "none") return choose(field, false);
    effort = level;
  };

  read_effort(body["reasoning_effort"]);
  if (Field variables = body["chat_template_kwargs"]) {
    read_effort(variables["reasoning_effort"]);
    for (const auto& [key, field] : variables.other_members()) {
      if (key != "enable_thinking" && key != "thinking") {
        field.refuse("is not supported: only enable_thinking and reasoning_effort are");
      }
      choose(field, field.flag());
    }
  }
  if (const Field budget = body["reasoning_budget"]) {
    if (budget.equals("0")) choose(budget, false);
    read_limit(budget, query.settings.reasoning_budget, 0);
  }
  if (!thinks && !effort) return;
  query.settings.thinking = !thinks   ? VLM_THINKING_AUTO
                            : *thinks ? VLM_THINKING_ON
                                      : VLM_THINKING_OFF;
  query.reasoning_effort = effort;
}

void read_tools(Field& body, Query& query) {
  if (const Field tools = body["tools"]; tools && !tools.items().empty())
    query.tools = tools.json();
  if (const Field parallel = body["parallel_tool_calls"]) {
    query.settings.single_tool_call = !parallel.flag();
  }
  Field choice = body["tool_choice"];
  if (!choice || choice.equals(R"("auto")")) return;
  if (choice.equals(R"("none")")) {
    query.settings.tool_choice = VLM_TOOL_CHOICE_NONE;
    return;
  }
  if (choice.is_object()) {
    query.tool_name = choice["function"]["name"].c_string();
  } else if (!choice.equals(R"("required")")) {
    choice.refuse("must be none, auto, required or a function");
  }
  if (!query.tools) choice.refuse("needs tools");
  query.settings.tool_choice = VLM_TOOL_CHOICE_REQUIRED;
}

void read_chat(Field& body, Query& query) {
  Request& settings = query.settings;
  read_messages(body["messages"], query);
  if (const Field slices = body["max_slices"]) settings.max_slices = slices.integer(1);
  if (const Field downsample = body["downsample"]) settings.downsample = downsample.integer(4, 16);

  read_flag(body["continue_final_message"], settings.continue_message);
  if (const Field adds = body["add_generation_prompt"];
      adds && adds.flag() == settings.continue_message) {
    adds.refuse("must be the opposite of continue_final_message");
  }
  read_flag(body["logprobs"], settings.logprobs);
  if (const Field top = body["top_logprobs"]) {
    settings.top_logprobs = top.integer(0, kMostTopLogprobs);
    if (settings.top_logprobs > 0 && !settings.logprobs) top.refuse("needs logprobs to be true");
  }
  read_thinking(body, query);
  read_tools(body, query);
}

Prompt read_prompt(const Field& field) {
  Prompt prompt;
  if (field.equals("[]") || field.equals(R"("")")) field.refuse("is empty");
  if (field.is_list()) {
    for (const Field& id : field.items()) prompt.ids.push_back(id.integer(0));
  } else {
    Message& message = prompt.messages.emplace_back();
    message.role = "user";
    message.parts.push_back({field.take_text()});
  }
  return prompt;
}

void read_text(Field& body, Query& query) {
  const Field prompt = body["prompt"];
  std::vector<Field> prompts = prompt.is_list() ? prompt.items() : std::vector<Field>();
  const bool is_several = !prompts.empty() && (prompts[0].is_text() || prompts[0].is_list());
  if (!is_several) prompts = {prompt};
  for (const Field& each : prompts) query.prompts.push_back(read_prompt(each));

  // These belong to the chat template, which is left out.
  query.settings.thinking = VLM_THINKING_AUTO;
  query.reasoning_effort.reset();

  if (const Field top = body["logprobs"]) {
    query.settings.logprobs = true;
    query.settings.top_logprobs = top.integer(0, kMostTopLogprobs);
  }
  const Field echo = body["echo"];
  read_flag(echo, query.echo);
  if (query.echo && query.settings.logprobs) {
    echo.refuse("cannot be given with logprobs: a prompt's own tokens are not scored");
  }
}

}  // namespace

Query read_query(Endpoint endpoint, std::string_view json, const Query& defaults) {
  Field body = Field::parse(json);
  Query query = defaults;
  query.endpoint = endpoint;
  endpoint == Endpoint::Chat ? read_chat(body, query) : read_text(body, query);
  read_sampling(body, query);
  read_ending(body, query);
  read_format(body, query);
  read_streaming(body, query);
  refuse_the_rest(body);
  return query;
}

}  // namespace vlm::cli::serve
