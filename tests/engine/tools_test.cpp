#include <set>

#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

/// `call` writes the function `f` of each call.
std::string template_with(const std::string& call) {
  return "{% for tool in tools or [] %}{{ tool.function | tojson }}{% endfor %}"
         "{% for m in messages %}<start>{{ m.role }}{{ m.tool_call_id }}:"
         "{% if m.content is string %}{{ m.content }}{% else %}" +
         kPartsTemplate + "{% endif %}{% for f in m.tool_calls | map(attribute='function') %}" +
         call +
         "{% endfor %}<end_of_utterance>{% endfor %}<start>assistant:"
         "{{ '<think>' if enable_thinking else '</think>' }}";
}

const TinyModel& with_json() {
  static const TinyModel kModel(
      {.chat_template = template_with("<tool_call>\n{\"name\": \"{{ f.name }}\", \"arguments\": {{ "
                                      "f.arguments | tojson }}}\n</tool_call>")});
  return kModel;
}

const TinyModel& with_pairs() {
  static const TinyModel kModel(
      {.chat_template = template_with(
           "<tool_call>{{ f.name }}{% for k, v in f.arguments.items() %}<arg_key>{{ k }}</arg_key>"
           "<arg_value>{{ v }}</arg_value>{% endfor %}</tool_call>")});
  return kModel;
}

/// It wants the arguments as text.
const TinyModel& with_no_tags() {
  static const TinyModel kModel(
      {.chat_template = template_with(
           R"({{ '{"name": "' + f.name + '", "parameters": ' + f.arguments + '}' }})")});
  return kModel;
}

constexpr const char* kTools = R"([
  {"type": "function", "function": {"name": "get", "parameters": {"type": "object",
    "properties": {"unit": {"const": "C"}}, "required": ["unit"], "additionalProperties": false}}},
  {"type": "function", "function": {"name": "get_time"}}])";
constexpr const char* kStrictTool =
    R"([{"type": "function", "function": {"name": "stop", "strict": true}}])";

struct ToolQuestion : Question {
  explicit ToolQuestion(vlm_tool_choice choice, const char* offered = kTools) : Question("q") {
    tools = offered;
    tool_choice = choice;
    max_tokens = 100;
    logit_bias = &bias;
    logit_bias_count = 1;
  }

  vlm_logit_bias bias{};
};

/// The name and the arguments, without white space, of a result that is one call and nothing else.
std::string only_call(const Result& result) {
  CHECK(result->finish_reason == VLM_FINISH_TOOL_CALLS);
  CHECK(result.text().empty());
  REQUIRE(result->tool_call_count == 1);
  std::string call = std::string(result->tool_calls->name) + result->tool_calls->arguments;
  std::erase_if(call, [](char letter) { return letter <= ' '; });
  return call;
}

TEST_CASE("tools, calls and results go through the template, and stay text") {
  const vlm_tool_call call{sizeof call, "<think>", "<start>", R"({"<image>": "</tool_call>"})"};
  Chat chat({vlm_text_part("q")}, "", "", "<end_of_utterance>");
  chat.turns[1].tool_calls = &call;
  chat.turns[1].tool_call_count = 1;
  chat.turns[2].role = "tool";
  chat.turns[2].tool_call_id = call.id;
  chat.tools = R"([{"type":"function","function":{"name":"f","description":"<start>é"}}])";
  CHECK(prompt_text(Engine(Options(with_json())).generate(chat)) ==
        "{\"name\": \"f\", \"description\": \"<start>é\"}#user:q##assistant:#\n"
        "{\"name\": \"<start>\", \"arguments\": {\"<image>\": \"</tool_call>\"}}\n##"
        "#tool<think>:<end_of_utterance>##assistant:#");
  CHECK_THAT(prompt_text(Engine(Options(with_no_tags())).generate(chat)),
             Catch::Contains(R"({"name": "<start>", "parameters": {"<image>": "</tool_call>"}})"));
}

TEST_CASE("a required call names a tool and fits its schema, and streams no text") {
  const Engine engine{Options(GENERATE(true, false) ? with_json() : with_no_tags())};
  ToolQuestion question(VLM_TOOL_CHOICE_REQUIRED);
  question.temperature = 1;
  question.max_tokens = 300;
  std::set<std::string> calls;
  std::set<std::string> ids;
  for (question.seed = 0; question.seed < 20; ++question.seed) {
    const Result result =
        engine.generate(question, {.on_text = [](std::string_view text) { FAIL_CHECK(text); }});
    calls.insert(only_call(result));
    ids.insert(result->tool_calls->id);
  }
  CHECK(calls == std::set<std::string>{R"(get{"unit":"C"})", "get_time{}"});
  CHECK(ids.size() == 20);

  question.tool_name = "get";
  question.bias = {'_', 100};
  CHECK(only_call(engine.generate(question)) == R"(get{"unit":"C"})");
}

TEST_CASE("a required call whose arguments are not JSON gets its name, and is not ended early") {
  const Engine engine{Options(with_pairs())};
  ToolQuestion question(VLM_TOOL_CHOICE_REQUIRED);
  question.bias = {TinyModel::kCallClose, 100};
  for (const std::string name : {"get", "get_time"}) {
    question.tool_name = name.c_str();
    CHECK(only_call(engine.generate(question)) == name + "{}");
  }
  question.tool_name = nullptr;
  const std::array<vlm_logit_bias, 2> biases{{{TinyModel::kEndToken, 100}, {'<', 50}}};
  question.logit_bias = biases.data();
  question.logit_bias_count = biases.size();
  const Result cut = engine.generate(question);
  CHECK(cut->finish_reason == VLM_FINISH_LENGTH);
  CHECK(cut.tool_calls().empty());
  CHECK(cut.text().empty());
}

TEST_CASE("a required call comes after free reasoning") {
  ToolQuestion question(VLM_TOOL_CHOICE_REQUIRED);
  question.tool_name = "get_time";
  question.thinking = VLM_THINKING_ON;
  question.reasoning_budget = 5;
  question.bias = {TinyModel::kEndToken, 100};
  const Result result = Engine(Options(with_json())).generate(question);
  CHECK(result.reasoning().size() == 5);
  CHECK(only_call(result) == "get_time{}");
}

TEST_CASE("left to itself a model answers or calls, and with a choice of none it cannot call") {
  const Engine engine{Options(with_json())};
  ToolQuestion question(VLM_TOOL_CHOICE_AUTO, kStrictTool);
  CHECK(engine.generate(question).text().size() == 100);

  question.bias = {TinyModel::kCallOpen, 100};
  const Result called = engine.generate(
      question, {.on_token = [](const vlm_token& token) { CHECK_FALSE(token.is_answer); }});
  CHECK(only_call(called) == "stop{}");

  question.tool_choice = VLM_TOOL_CHOICE_NONE;
  const Result answered = engine.generate(question);
  CHECK(std::ranges::equal(answered.prompt_ids(), called.prompt_ids()));
  CHECK(std::ranges::equal(answered.text(), answered.token_ids()));
}

TEST_CASE("a model's own calls follow one another, unless one is the limit") {
  // The penalty makes it write these three by turns.
  const std::array<vlm_logit_bias, 3> biases{
      {{TinyModel::kCallOpen, 100}, {'F', 99.5F}, {TinyModel::kCallClose, 99}}};
  ToolQuestion question(VLM_TOOL_CHOICE_AUTO);
  question.logit_bias = biases.data();
  question.logit_bias_count = biases.size();
  question.frequency_penalty = 2;
  question.max_tokens = 7;
  const Engine engine{Options(with_pairs())};
  const Result result = engine.generate(question);
  CHECK(result->finish_reason == VLM_FINISH_LENGTH);
  CHECK(result.tool_calls().size() == 2);
  question.single_tool_call = true;
  CHECK(only_call(engine.generate(question)) == "F{}");
}

TEST_CASE("with a schema and tools, an answer fits the schema or is a call") {
  const Engine engine{Options(with_json())};
  ToolQuestion question(VLM_TOOL_CHOICE_AUTO, kStrictTool);
  question.thinking = VLM_THINKING_ON;
  question.reasoning_budget = 1;
  question.json_schema = R"({"const": true})";
  question.bias = {TinyModel::kCallOpen, -100};
  CHECK(engine.generate(question).text() == "true");
  question.bias = {TinyModel::kCallOpen, 100};
  CHECK(only_call(engine.generate(question)) == "stop{}");
}

TEST_CASE("what cannot be done with tools is refused by name") {
  const auto refused = [](vlm_status status, const char* words, const TinyModel& model,
                          const auto& spoil) {
    ToolQuestion question(VLM_TOOL_CHOICE_AUTO);
    spoil(question);
    check_fails(status, words, [&] { Engine(Options(model)).generate(question); });
  };
  const auto invalid = [&](const char* words, const auto& spoil) {
    refused(VLM_ERROR_INVALID_ARGUMENT, words, with_json(), spoil);
  };
  invalid("not valid JSON", [](Question& q) { q.tools = "[{"; });
  invalid("array", [](Question& q) { q.tools = "{}"; });
  invalid("tool 1 must have the form", [](Question& q) { q.tools = R"([{"name": "f"}])"; });
  invalid("name of tool 1",
          [](Question& q) { q.tools = R"([{"type": "function", "function": {"name": "a\"b"}}])"; });
  invalid("raw prompt", [](Question& q) { q.raw = true; });
  invalid("tool_name needs", [](Question& q) { q.tool_name = "get"; });
  invalid("no tools",
          [](Question& q) { q.tool_choice = VLM_TOOL_CHOICE_REQUIRED, q.tools = "[]"; });
  invalid("\"put\"",
          [](Question& q) { q.tool_choice = VLM_TOOL_CHOICE_REQUIRED, q.tool_name = "put"; });
  const vlm_tool_call call{sizeof call, "1", "get", "[1]"};
  invalid("only an assistant's",
          [&](Question& q) { q.turn.tool_calls = &call, q.turn.tool_call_count = 1; });
  invalid("not a JSON object", [&](Question& q) {
    q.turn.role = "assistant", q.turn.tool_calls = &call, q.turn.tool_call_count = 1;
  });

  const std::string deep(100'000, '[');
  refused(VLM_ERROR_LIMIT_EXCEEDED, "deeper", with_json(),
          [&](Question& q) { q.tools = deep.c_str(); });
  refused(VLM_ERROR_UNSUPPORTED, "no place for tools", TinyModel::shared(), [](Question&) {});
  refused(VLM_ERROR_UNSUPPORTED, "does not write tool calls", TinyModel::shared(),
          [](Question& q) { q.tools = nullptr, q.turn.role = "tool"; });
  refused(VLM_ERROR_UNSUPPORTED, "stop cannot be strict", with_pairs(),
          [](Question& q) { q.tools = kStrictTool; });
  refused(VLM_ERROR_UNSUPPORTED, "no token starts", with_no_tags(),
          [](Question& q) { q.json_schema = "{}"; });
}

}  // namespace
}  // namespace vlm::test
