#include "engine/text/tools/call_form.h"

#include <fmt/core.h>

#include <vector>

namespace vlm::text {
namespace {

using enum CallStyle;

/// GLM up to 4.6 puts each part on a line of its own.
CallForm glm(const char* after_name) {
  return {.style = Pairs,
          .call_open = "<tool_call>",
          .after_name = after_name,
          .key_open = "<arg_key>",
          .key_close = "</arg_key>",
          .value_open = "<arg_value>",
          .value_close = "</arg_value>",
          .call_close = "</tool_call>"};
}

CallForm invocations(std::string_view section, std::string_view prefix) {
  return {.style = Pairs,
          .section_open = fmt::format("<{}{}>\n", prefix, section),
          .call_open = fmt::format("<{}invoke name=\"", prefix),
          .after_name = "\">\n",
          .key_open = fmt::format("<{}parameter name=\"", prefix),
          .key_close = "\"",
          .value_open = ">",
          .value_close = fmt::format("</{}parameter>", prefix),
          .call_close = fmt::format("</{}invoke>", prefix),
          .section_close = fmt::format("</{}{}>", prefix, section)};
}

CallForm deepseek(const char* before_name, const char* after_name, const char* after_arguments) {
  return {.style = Json,
          .section_open = "<｜tool▁calls▁begin｜>",
          .call_open = "<｜tool▁call▁begin｜>",
          .before_name = before_name,
          .after_name = after_name,
          .after_arguments = after_arguments,
          .call_close = "<｜tool▁call▁end｜>",
          .section_close = "<｜tool▁calls▁end｜>"};
}

std::vector<CallForm> all_forms() {
  return {
      // Qwen2.5, Qwen3, MiniCPM
      {.style = Envelope,
       .call_open = "<tool_call>",
       .before_name = "\n{\"name\": \"",
       .after_name = R"(", "arguments": )",
       .after_arguments = "}\n",
       .call_close = "</tool_call>"},
      // Qwen3.5
      {.style = Pairs,
       .call_open = "<tool_call>",
       .before_name = "\n<function=",
       .after_name = ">\n",
       .key_open = "<parameter=",
       .key_close = ">",
       .value_open = "\n",
       .value_close = "\n</parameter>",
       .after_arguments = "\n</function>",
       .call_close = "</tool_call>"},
      glm(""),
      glm("\n"),
      invocations("minimax:tool_call", ""),  // MiniMax-M2
      // MiniMax-M3
      {.style = Elements,
       .section_open = "]<]minimax[>[<tool_call>\n",
       .call_open = "]<]minimax[>[<invoke name=\"",
       .after_name = "\">",
       .key_open = "]<]minimax[>[",
       .call_close = "]<]minimax[>[</invoke>",
       .section_close = "]<]minimax[>[</tool_call>"},
      deepseek("function<｜tool▁sep｜>", "\n```json\n", "\n```"),  // V3, R1
      deepseek("", "<｜tool▁sep｜>", ""),                          // V3.1
      invocations("function_calls", "｜DSML｜"),                   // DeepSeek V3.2
      // Kimi
      {.style = Json,
       .section_open = "<|tool_calls_section_begin|>",
       .call_open = "<|tool_call_begin|>",
       .before_name = "functions.",
       .numbers_calls = true,
       .after_name = "<|tool_call_argument_begin|>",
       .call_close = "<|tool_call_end|>",
       .section_close = "<|tool_calls_section_end|>"},
      // Llama 3. It comes last, as it could stand inside another form's tags.
      {.style = Envelope,
       .before_name = R"({"name": ")",
       .after_name = R"(", "parameters": )",
       .after_arguments = "}"},
  };
}

}  // namespace

PromptText CallForm::heading(std::string_view name, std::size_t number) const {
  PromptText text(section_open + call_open + before_name);
  text.append(name, Origin::User);
  if (numbers_calls) text.append(fmt::format(":{}", number));
  text.append(after_name);
  return text;
}

const CallForm* find_call_form(std::string_view text, std::string_view name, std::string_view key) {
  static const std::vector<CallForm> kForms = all_forms();
  for (const CallForm& form : kForms) {
    const char* before_key = form.has_json_arguments() ? "{\"" : form.style == Elements ? "<" : "";
    const std::string start =
        fmt::format("{}{}{}{}", form.heading(name, 0).view(), form.key_open, before_key, key);
    if (text.find(start) != std::string_view::npos) return &form;
  }
  return nullptr;
}

}  // namespace vlm::text
