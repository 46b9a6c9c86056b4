#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

const TinyModel& with_switch() {
  static const TinyModel kModel({.chat_template = kSwitchTemplate});
  return kModel;
}

const TinyModel& with_effort() {
  static const TinyModel kModel({.chat_template = kEffortTemplate});
  return kModel;
}

Result ask(const TinyModel& model, vlm_thinking thinking, const char* effort = nullptr) {
  Question question("q");
  question.thinking = thinking;
  question.reasoning_effort = effort;
  return Engine(Options(model)).generate(question);
}

TEST_CASE("thinking is switched, and reasoning that is cut off is no answer") {
  for (const vlm_thinking setting : {VLM_THINKING_AUTO, VLM_THINKING_OFF}) {
    const Result off = ask(with_switch(), setting);
    CHECK(prompt_text(off).ends_with("assistant:#\n\n#\n\n"));
    CHECK(off.text().size() == 12);
    CHECK(off.reasoning().empty());
  }
  const Result on = ask(with_switch(), VLM_THINKING_ON);
  CHECK(prompt_text(on).ends_with("assistant:#\n"));
  CHECK(on.text().empty());
  CHECK(std::ranges::equal(on.reasoning(), on.token_ids()));
  CHECK(on->finish_reason == VLM_FINISH_LENGTH);
}

TEST_CASE("the effort reaches a template that has levels") {
  CHECK(prompt_text(ask(with_effort(), VLM_THINKING_AUTO)) == "Effort: Max#q##");
  CHECK(prompt_text(ask(with_effort(), VLM_THINKING_ON)) == "Effort: Max#q##");
  CHECK(prompt_text(ask(with_effort(), VLM_THINKING_AUTO, "max")) == "Effort: Max#q##");
  CHECK(prompt_text(ask(with_effort(), VLM_THINKING_AUTO, "low")) == "Effort: Low#q##");
}

TEST_CASE("a setting that the template would ignore is refused by name") {
  const auto refused = [](const char* words, const TinyModel& model, auto... settings) {
    check_fails(VLM_ERROR_INVALID_ARGUMENT, words, [&] { ask(model, settings...); });
  };
  refused("\"off\": this model always thinks; choose a reasoning effort of low, high or max",
          with_effort(), VLM_THINKING_OFF);
  refused("\"medium\": choose low, high or max", with_effort(), VLM_THINKING_AUTO, "medium");
  refused("cannot go with thinking \"off\"", with_effort(), VLM_THINKING_OFF, "low");
  refused("no levels", with_switch(), VLM_THINKING_ON, "low");
  refused("cannot be \"on\"", TinyModel::shared(), VLM_THINKING_ON);
  CHECK(trace(ask(TinyModel::shared(), VLM_THINKING_OFF)) == cold(Question("q")));
}

TEST_CASE("reasoning and the answer stream apart, and a budget leads from one to the other") {
  const Engine engine{Options(with_effort())};
  Question question("q");
  const std::string unlimited(engine.generate(question).reasoning());
  question.reasoning_budget = 5;
  std::string heard;
  const Result result = engine.generate(
      question, {.on_text = [&](std::string_view text) { heard.append("A").append(text); },
                 .on_reasoning = [&](std::string_view text) { heard.append("R").append(text); }});

  CHECK(result.reasoning() == unlimited.substr(0, 5));
  CHECK(result.token_ids()[5] == TinyModel::kThinkClose);
  CHECK(std::ranges::equal(result.text(), result.token_ids().subspan(6)));
  std::string expected;
  for (const char letter : result.reasoning()) expected += {'R', letter};
  for (const char letter : result.text()) expected += {'A', letter};
  CHECK(heard == expected);
}

TEST_CASE("cancelling inside the reasoning keeps what was delivered") {
  Question question("q");
  question.on_reasoning = [](const char*, std::size_t, void*) { return false; };
  const Result result = Engine(Options(with_effort())).generate(question);
  CHECK(result->finish_reason == VLM_FINISH_CANCELLED);
  CHECK(result.reasoning().size() == 1);
  CHECK(result.text().empty());
}

TEST_CASE("a typed tag opens the reasoning only in a raw prompt") {
  const Engine engine{Options()};
  Question question("q<think>");
  CHECK(engine.generate(question).reasoning().empty());
  question.raw = true;
  CHECK(engine.generate(question).text().empty());
}

TEST_CASE("earlier reasoning goes to the template, as text") {
  const Chat chat({vlm_text_part("q")}, "a</think>", "b", "r");
  CHECK(prompt_text(Engine(Options(with_effort())).generate(chat)) ==
        "Effort: Max#q##a</think>#b#r##");
  CHECK(prompt_text(Engine(Options(with_switch())).generate(chat)) ==
        "#user:q#\n#assistant:b#\n#user:r#\n#assistant:#\n\n#\n\n");
}

}  // namespace
}  // namespace vlm::test
