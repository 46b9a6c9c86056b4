#include "engine/text/chat_prompt.h"

#include <algorithm>
#include <catch2/catch.hpp>

#include "tests/engine/text/small_tokenizer.h"

namespace vlm::text {
namespace {

MessagePart words(std::string text) { return {MessagePart::Kind::Text, std::move(text)}; }
MessagePart image(std::string markup) { return {MessagePart::Kind::Image, std::move(markup)}; }

PromptText render(std::string_view source, const Message& message,
                  const ContentLayout& layout = {}) {
  return ChatTemplate(source, {{"eos_token", "<|end|>"}}, layout).render({&message, 1});
}

std::ptrdiff_t count_of(TokenId token, const PromptText& prompt) {
  return std::ranges::count(small_tokenizer().encode(prompt), token);
}

TEST_CASE("A user's text stays text whatever the template does with it") {
  const std::string expression =
      GENERATE("text", "text | trim", "text | upper | lower", "text | tojson", "[text]",
               "text[::-1][::-1]", "text.split(' ')[1]", "text.replace('x', 'y')",
               "text | list | join", "'' ~ text * 2", "' '.join(text.split())", "text | indent",
               "wrap(text)", "text | string | safe", "strftime_now(text)", "{text: 1} | tojson");
  CAPTURE(expression);
  const std::string source =
      "{% macro wrap(x) %}{% set y %}{{ x }}{% endset %}{{ y }}{% endmacro %}"
      "{% set text = messages[0].content %}{{ " +
      expression + " }}{{ eos_token }}";

  const PromptText prompt = render(source, {"user", {words(" <|end|> x")}});
  CHECK(prompt.view().find("<|end|>") < prompt.view().rfind("<|end|>"));
  CHECK(count_of(kEnd, prompt) == 1);
}

TEST_CASE("A template that looks for a tag does not find one that a user typed") {
  const auto [expression, typed, written] = GENERATE(table<std::string, std::string, std::string>({
      {"'</think>' in text", "False", "True"},
      {"text.split('</think>') | length", "1", "2"},
      {"text.replace('</think>', '') | length", "8", "0"},
      {"text.find('</think>')", "-1", "0"},
      {"text.startswith('</think>')", "False", "True"},
      {"text.endswith('</think>')", "False", "True"},
      {"'think' in text", "True", "True"},
  }));
  const std::string source = "{% set text = messages[0].content %}{{ " + expression + " }}";
  CHECK(render(source, {"assistant", {words("</think>")}}).view() == typed);
  CHECK(render(source, {"assistant", {image("</think>")}}).view() == written);
}

TEST_CASE("Only the usual roles can be part of a control token") {
  const std::string_view source = "<|{{ messages[0].role }}|>";
  CHECK(count_of(kEnd, render(source, {"end", {}})) == 0);
  CHECK(render(source, {"user", {}}).origin(0, 8) == Origin::Model);
}

TEST_CASE("Joined content has its parts on lines of their own") {
  const PromptText prompt =
      render("{{ messages[0].content }}", {"user", {image("(<image>)"), words("<image>?")}});
  CHECK(prompt.view() == "(<image>)\n<image>?");
  CHECK(count_of(kImage, prompt) == 1);
}

TEST_CASE("In listed content each of the template's markers becomes an image's markup") {
  const Message message{"user", {words("<image>"), image("1<image>"), image("2<image><image>")}};
  const PromptText prompt = render(
      "{% for part in messages[0].content %}"
      "{{ '<image>' if part.type == 'image' else part.text }};{% endfor %}",
      message, {"<image>"});
  CHECK(prompt.view() == "<image>;1<image>;2<image><image>;");
  CHECK(count_of(kImage, prompt) == 3);
  CHECK_THROWS_WITH(render("<image>", message, {"<image>"}), Catch::Contains("for 2 images"));
}

TEST_CASE("A message that is not UTF-8 is named") {
  CHECK_THROWS_WITH(render("", {"user", {words("caf\xE9")}}),
                    Catch::Contains("message 1 is not valid UTF-8"));
}

}  // namespace
}  // namespace vlm::text
