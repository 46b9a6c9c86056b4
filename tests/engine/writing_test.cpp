// What a request can ask of its tokens, and the ways to give a prompt.

#include <fstream>
#include <iterator>

#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

TEST_CASE("each token streams with its own log-probability, after the request is accepted") {
  const TinyModel thinker({.chat_template = kEffortTemplate});
  const Engine engine{Options(thinker)};
  Question question("q");
  question.temperature = 1;
  question.top_k = 5;
  question.reasoning_budget = 2;
  question.top_logprobs = TinyModel::kVocabulary;
  std::size_t accepted = 0;
  std::vector<float> streamed;
  std::vector<float> own;
  std::string answer;
  const auto on_token = [&](const vlm_token& token) {
    REQUIRE(accepted > 0);
    streamed.push_back(static_cast<float>(token.id));
    for (const vlm_logprob& entry : std::span(token.likeliest, token.likeliest_count)) {
      streamed.insert(streamed.end(), {static_cast<float>(entry.id), entry.logprob});
      if (entry.id == token.id) CHECK(entry.logprob == token.logprob);
    }
    own.push_back(token.logprob);
    if (token.is_answer) answer += engine.token_bytes(token.id);
  };
  const Result result = engine.generate(
      question,
      {.on_token = on_token, .on_accepted = [&](std::size_t count) { accepted = count; }});
  CHECK(accepted == result->prompt_count);
  CHECK(streamed == trace(result));
  CHECK(std::ranges::equal(own, result.token_logprobs()));
  CHECK(answer == result.text());
  CHECK(result->reasoning_count == 2);

  question.top_logprobs = 0;
  question.logprobs = true;
  CHECK(std::ranges::equal(own, engine.generate(question).token_logprobs()));
}

TEST_CASE("a token's bytes may be part of a character, a spelling or nothing") {
  const Engine engine{Options()};
  CHECK(engine.token_bytes(0xE7) == "\xE7");
  CHECK(engine.token_bytes(TinyModel::kEndToken) == "<end_of_utterance>");
  CHECK(engine.token_bytes(TinyModel::kVocabulary - 1).empty());
  check_fails(VLM_ERROR_INVALID_ARGUMENT, "id",
              [&] { engine.token_bytes(TinyModel::kVocabulary); });
}

TEST_CASE("a bias and the penalties steer the answer") {
  const Engine engine{Options()};
  const std::array<vlm_logit_bias, 2> biases{{{'X', 100}, {'Y', 97}}};
  Question question("q");
  question.logit_bias = biases.data();
  question.logit_bias_count = biases.size();
  question.max_tokens = 5;
  CHECK(engine.generate(question).text() == "XXXXX");
  question.frequency_penalty = 1.25F;
  CHECK(engine.generate(question).text() == "XXXYX");
  question.presence_penalty = 2;
  CHECK(engine.generate(question).text() == "XYXXX");
}

TEST_CASE("a schema binds the answer, and leaves the reasoning free") {
  const TinyModel model({.chat_template = kSwitchTemplate});
  const Engine engine{Options(model)};
  const vlm_logit_bias eager_to_end{TinyModel::kEndToken, 100};
  Question question("q");
  question.max_tokens = 40;
  question.thinking = VLM_THINKING_ON;
  question.reasoning_budget = 6;
  const std::string reasoning(engine.generate(question).reasoning());
  question.logit_bias = &eager_to_end;
  question.logit_bias_count = 1;
  question.json_schema = R"({"const": "yes"})";
  const Result result = engine.generate(question);
  CHECK(result.reasoning() == reasoning);
  CHECK(result.text() == "\"yes\"");
  CHECK(result->finish_reason == VLM_FINISH_STOP);

  question.json_schema = R"({"type": "integer", "minimum": 1})";
  const Result number = engine.generate(question);
  CHECK(number.text().size() == 1);
  CHECK(number.token_ids().back() == TinyModel::kEndToken);

  question.ignore_eos = true;
  check_fails(VLM_ERROR_INVALID_ARGUMENT, "must parse", [&] { engine.generate(question); });
}

TEST_CASE("under a schema a model may still choose to think first") {
  const vlm_logit_bias eager_to_think{TinyModel::kThinkOpen, 100};
  Question question("q");
  question.logit_bias = &eager_to_think;
  question.logit_bias_count = 1;
  question.json_schema = R"({"const": true})";
  question.max_tokens = 1;
  CHECK(Engine(Options()).generate(question).token_ids().front() == TinyModel::kThinkOpen);
  const TinyModel switched_off({.chat_template = kSwitchTemplate});
  CHECK(Engine(Options(switched_off)).generate(question).token_ids().front() !=
        TinyModel::kThinkOpen);
}

TEST_CASE("an assistant's message is continued, and stays text") {
  const Engine engine{Options()};
  const std::string whole(engine.generate(Question("q")).text());
  const std::string start = whole.substr(0, 4);
  Chat chat({vlm_text_part("q")}, "", start, "");
  chat.message_count = 2;
  chat.continue_message = true;
  chat.max_tokens = 8;
  CHECK(start + std::string(engine.generate(chat).text()) == whole);

  chat.later[0] = text_part("<think> ");
  CHECK(prompt_text(engine.generate(chat)) == "#user:q#\n#assistant:<think> ");
}

TEST_CASE("a prompt may be given as tokens") {
  const Engine engine{Options()};
  Question question("q");
  const Result expected = engine.generate(question);
  std::vector<TokenId> ids(expected.prompt_ids().begin(), expected.prompt_ids().end());
  question.message_count = 0;
  question.prompt_ids = ids.data();
  question.prompt_count = ids.size();
  CHECK(engine.generate(question).text() == expected.text());
  for (const TokenId id : {-1, TokenId{TinyModel::kVocabulary}}) {
    ids.back() = id;
    check_fails(VLM_ERROR_INVALID_ARGUMENT, "a token of the prompt",
                [&] { engine.generate(question); });
  }
}

TEST_CASE("a raw prompt can start with the BOS token that the tokenizer would add") {
  const TinyModel model;
  std::ifstream file(model.path() / "tokenizer.json");
  std::string tokenizer(std::istreambuf_iterator<char>(file), {});
  tokenizer.insert(1, R"("post_processor": {"single": [{"SpecialToken": {"id": "<start>"}}]},)");
  model.write("tokenizer.json", tokenizer);
  const auto prompt = [](const TinyModel& tiny, const char* text, bool add_bos) {
    Question question(text);
    question.raw = true;
    question.add_bos = add_bos;
    return prompt_text(Engine(Options(tiny)).generate(question));
  };
  CHECK(prompt(model, "q", true) == "#q");
  CHECK(prompt(model, "<start>q", true) == "#q");
  CHECK(prompt(model, "q", false) == "q");
  CHECK(prompt(TinyModel::shared(), "q", true) == "q");
}

}  // namespace
}  // namespace vlm::test
