#include "engine/text/tools/call_stream.h"

#include <catch2/catch.hpp>
#include <random>

#include "engine/text/jinja/json.h"
#include "engine/text/reply_stream.h"
#include "tests/engine/text/small_tokenizer.h"

namespace vlm::text {
namespace {

using Lines = std::vector<std::string>;

const Tokenizer& tokenizer() {
  static const Tokenizer kTokenizer = small_tokenizer({"<tool_call>",
                                                       "<|python_tag|>",
                                                       "</tool_call>",
                                                       "<arg_key>",
                                                       "</arg_key>",
                                                       "<arg_value>",
                                                       "</arg_value>",
                                                       "<minimax:tool_call>",
                                                       "</minimax:tool_call>",
                                                       "]<]minimax[>[",
                                                       "｜DSML｜",
                                                       "<｜tool▁calls▁begin｜>",
                                                       "<｜tool▁call▁begin｜>",
                                                       "<｜tool▁sep｜>",
                                                       "<｜tool▁call▁end｜>",
                                                       "<｜tool▁calls▁end｜>",
                                                       "<|tool_calls_section_begin|>",
                                                       "<|tool_call_begin|>",
                                                       "<|tool_call_argument_begin|>",
                                                       "<|tool_call_end|>",
                                                       "<|tool_calls_section_end|>"});
  return kTokenizer;
}

constexpr std::string_view kTools =
    R"([{"type": "function", "function": {"name": "f", "parameters": {
  "$defs": {"point": {"type": "object", "properties": {"s": {"type": "string"}}},
            "loop": {"anyOf": [{"$ref": "#/$defs/loop"}]}},
  "properties": {
    "s": {"type": "string"}, "n": {"type": "integer"}, "b": {"type": "boolean"},
    "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]}, "code": {"enum": ["1", "2"]},
    "list": {"type": "array", "items": {"$ref": "#/$defs/point"}},
    "loop": {"$ref": "#/$defs/loop"}}}}}])";

/// Each calls f with the string s and the number n, both written 7.
constexpr std::string_view kQwen3 =
    "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"s\": \"7\", \"n\": 7}}\n</tool_call>";
constexpr std::string_view kQwen35 =
    "<tool_call>\n<function=f>\n<parameter=s>\n7\n</parameter>\n<parameter=n>\n7\n</parameter>\n"
    "</function>\n</tool_call>";
constexpr std::string_view kGlm =
    "<tool_call>f<arg_key>s</arg_key><arg_value>7</arg_value><arg_key>n</arg_key><arg_value>7"
    "</arg_value></tool_call>";
constexpr std::string_view kGlmInLines =
    "<tool_call>f\n<arg_key>s</arg_key>\n<arg_value>7</arg_value>\n<arg_key>n</arg_key>\n"
    "<arg_value>7</arg_value>\n</tool_call>";
constexpr std::string_view kMiniMaxM2 =
    "<minimax:tool_call>\n<invoke name=\"f\">\n<parameter name=\"s\">7</parameter>\n"
    "<parameter name=\"n\">7</parameter>\n</invoke>\n</minimax:tool_call>";
constexpr std::string_view kMiniMaxM3 =
    "@<tool_call>\n@<invoke name=\"f\">@<s>7@</s>@<n>7@</n>@</invoke>\n@</tool_call>";
constexpr std::string_view kDeepSeekV3 =
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n"
    "{\"s\": \"7\", \"n\": 7}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>";
constexpr std::string_view kDeepSeekV31 =
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{\"s\": \"7\", \"n\": 7}"
    "<｜tool▁call▁end｜><｜tool▁calls▁end｜>";
constexpr std::string_view kDeepSeekV32 =
    "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"f\">\n"
    "<｜DSML｜parameter name=\"s\" string=\"true\">7</｜DSML｜parameter>\n"
    "<｜DSML｜parameter name=\"n\" string=\"false\">7</｜DSML｜parameter>\n"
    "</｜DSML｜invoke>\n</｜DSML｜function_calls>";
constexpr std::string_view kKimi =
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>"
    "{\"s\": \"7\", \"n\": 7}<|tool_call_end|><|tool_calls_section_end|>";
constexpr std::string_view kLlama = R"({"name": "f", "parameters": {"s": "7", "n": 7}})";
const std::string kSevens = R"(f{"s": "7", "n": 7})";

const std::vector<std::string_view> kTagged = {kQwen3,       kQwen35,    kGlm,        kGlmInLines,
                                               kMiniMaxM2,   kMiniMaxM3, kDeepSeekV3, kDeepSeekV31,
                                               kDeepSeekV32, kKimi};

/// @ is short for the token before MiniMax-M3's tags, and ~ parts text so that it spells no token.
PromptText spelled_out(std::string_view text) {
  return PromptText(text).replaced("@", PromptText("]<]minimax[>["));
}

Tokens tokens_of(std::string_view text) {
  Tokens tokens = tokenizer().encode(spelled_out(text));
  std::erase(tokens, '~');
  return tokens;
}

ReplyStream::Piece read(std::string_view sample, const Tokens& reply, bool is_cut_short = false) {
  const CallForm* form = find_call_form(spelled_out(sample).view(), "f", "s");
  REQUIRE(form != nullptr);
  ReplyStream stream(tokenizer(), {}, {}, 0, CallStream(tokenizer(), *form, Toolbox(kTools), "id"));
  ReplyStream::Piece all;
  for (const TokenId token : reply) stream.push(token, all);
  stream.flush(all, is_cut_short);
  return all;
}

/// The answer, and then each call, of a `reply` in the form of `sample`.
Lines parts_of(std::string_view sample, std::string_view reply, bool is_cut_short = false) {
  const ReplyStream::Piece all = read(sample, tokens_of(reply), is_cut_short);
  Lines lines = {all.answer};
  for (const ToolCall& call : all.calls) lines.push_back(call.name + call.arguments);
  return lines;
}

TEST_CASE("Calls in each form leave the text around them") {
  const std::string call(GENERATE(from_range(kTagged)));
  CAPTURE(call);
  CHECK(parts_of(call, call) == Lines{"", kSevens});
  CHECK(parts_of(call, "<think>hm</think>\n\nI will look.\n\n" + call + "\n" + call + "\n") ==
        Lines{"I will look.", kSevens, kSevens});
  CHECK(parts_of(call, "a < b " + call + " c <") == Lines{"a < b c <", kSevens});
  CHECK(parts_of(call, "No call. \n") == Lines{"No call. \n"});
  CHECK(parts_of(call, "<think>" + call + "</think>no") == Lines{"no"});
}

TEST_CASE("A call that is cut short is dropped, and those before it are kept") {
  const std::string call(GENERATE(from_range(kTagged)));
  CHECK(parts_of(call, call + call.substr(0, call.rfind('7')), true) == Lines{"", kSevens});
}

TEST_CASE("Calls have distinct ids, or the model's own") {
  const auto calls = read(kGlm, tokens_of(std::string(kGlm).append(kGlm))).calls;
  REQUIRE(calls.size() == 2);
  CHECK(calls[0].id == "id0");
  CHECK(calls[1].id == "id1");
  CHECK(read(kKimi, tokens_of(kKimi)).calls.at(0).id == "functions.f:0");
}

TEST_CASE("Tags that are spelled out neither start nor end a call") {
  CHECK(parts_of(kGlm, "<tool~_call>f</tool~_call>") == Lines{"<tool_call>f</tool_call>"});
  CHECK(parts_of(kGlm,
                 "<tool_call>f<arg_key>s</arg_key><arg_value></arg~_value></tool~_call><think>"
                 "</arg_value></tool_call>") ==
        Lines{"", R"(f{"s": "</arg_value></tool_call><think>"})"});
}

TEST_CASE("JSON calls may be laid out freely, and keep their numbers") {
  const auto call = [](const std::string& json) {
    return parts_of(kQwen3, "<tool_call>" + json + "</tool_call>");
  };
  CHECK(call(R"({"arguments":{"n":123456789012345678901234567890},"name":"f"})") ==
        Lines{"", R"(f{"n":123456789012345678901234567890})"});
  CHECK(call(R"({"name": "g"})") == Lines{"", "g{}"});
  CHECK(call(R"({"name": "f", "arguments": "{\"n\": 1}"})") == Lines{"", R"(f{"n": 1})"});
  CHECK(parts_of(kQwen3, R"(<tool_call>{"name": "f"})") == Lines{"", "f{}"});
}

TEST_CASE("A malformed call stays in the text, and costs no later one") {
  CHECK(parts_of(kQwen3, std::string("<tool_call>{oops</tool_call>").append(kQwen3)) ==
        Lines{"<tool_call>{oops</tool_call>", kSevens});
  CHECK(parts_of(
            kMiniMaxM3,
            "@<tool_call>@<invoke name=\"f\">@<n>1@<invoke name=\"g\">@</invoke>@</tool_call>") ==
        Lines{"", R"(f{"n": 1})", "g{}"});
}

TEST_CASE("The tool's schema gives each value its type") {
  const auto typed = [](const std::string& key, const std::string& text) {
    const std::string call =
        parts_of(kQwen35, "<tool_call>\n<function=f>\n<parameter=" + key + ">\n" + text +
                              "\n</parameter>\n</function>\n</tool_call>")
            .at(1);
    return call.substr(key.size() + 6, call.size() - key.size() - 7);
  };
  CHECK(typed("s", "true") == R"("true")");
  CHECK(typed("s", "") == R"("")");
  CHECK(typed("s", "\"a\"") == R"("\"a\"")");
  CHECK(typed("s", " a\n</parameter> 猫\n") == R"(" a\n</parameter> 猫\n")");
  CHECK(typed("b", "True") == "true");
  CHECK(typed("n", " 12 ") == "12");
  CHECK(typed("n", "twelve") == R"("twelve")");
  CHECK(typed("maybe", "None") == "null");
  CHECK(typed("maybe", "007") == R"("007")");
  CHECK(typed("maybe", "7") == R"("7")");
  CHECK(typed("code", "2") == R"("2")");
  CHECK(typed("list", R"([{"s": "x"}])") == R"([{"s": "x"}])");
  CHECK(typed("loop", "1.5") == "1.5");
  CHECK(typed("unknown", "[1]") == "[1]");
}

TEST_CASE("MiniMax-M3's arguments nest, and may lack a tag or its token") {
  const auto arguments = [](const std::string& text) {
    return parts_of(kMiniMaxM3,
                    "@<tool_call>\n@<invoke name=\"f\">" + text + "@</invoke>\n@</tool_call>")
        .at(1);
  };
  CHECK(arguments("@<list>@<item>@<s>1@</s>@<t>2@</t>@</item>@<item>@</item>@</list>") ==
        R"(f{"list": [{"s": "1", "t": 2}, {}]})");
  CHECK(arguments("@<list>@</list>@<s>@</s>") == R"(f{"list": [], "s": ""})");
  CHECK(arguments("@<s><b>a</b> > </s>@</s>") == R"(f{"s": "<b>a</b> > </s>"})");
  CHECK(arguments("@<think>1@</think>") == R"(f{"think": 1})");
  CHECK(arguments("7@</s>@<n>7@</n>") == kSevens);
  CHECK(arguments("@<s>7</s>@<n>7</n>") == kSevens);
  CHECK(arguments("@<s>7@</s><n>7@</n>") == kSevens);
}

TEST_CASE("Llama's call is a whole answer that names a tool") {
  CHECK(parts_of(kLlama, kLlama) == Lines{"", kSevens});
  CHECK(parts_of(kLlama, std::string("<|python_tag|>").append(kLlama)) == Lines{"", kSevens});
  for (const std::string text :
       {R"({"name": "Ann"})", R"(Say {"name": "f"})", R"({"name": "f", )"}) {
    CHECK(parts_of(kLlama, text, true) == Lines{text});
  }
}

TEST_CASE("Whatever a model writes, arguments are JSON objects") {
  const std::string_view sample = GENERATE(from_range(kTagged));
  const Tokens whole = tokens_of(sample);
  std::minstd_rand random(1);
  int calls = 0;
  for (int round = 0; round < 300; ++round) {
    Tokens tokens = whole;
    for (int change = 0; change <= round % 4; ++change) {
      const auto place = tokens.begin() + static_cast<Index>(random() % tokens.size());
      switch (random() % 3) {
        case 0: tokens.erase(place); break;
        case 1: tokens.insert(place, whole[random() % whole.size()]); break;
        default: *place = static_cast<TokenId>(random() % 300);
      }
    }
    for (const ToolCall& call : read(sample, tokens).calls) {
      ++calls;
      REQUIRE(jinja::from_json(call.arguments, call.arguments).if_dict() != nullptr);
    }
  }
  CHECK(calls > 10);
}

}  // namespace
}  // namespace vlm::text
