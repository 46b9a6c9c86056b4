#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <functional>
#include <future>
#include <thread>

#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

/// Runs `work` in a child process, and returns whether it returned true.
bool succeeds_in_child(const std::function<bool()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST_CASE("a request can be cancelled in each phase") {
  const vlm_phase when =
      GENERATE(VLM_PHASE_IMAGE_DECODE, VLM_PHASE_ENCODE, VLM_PHASE_PREFILL, VLM_PHASE_GENERATE);
  const Engine engine{Options()};
  const Picture picture(0);
  Question question(picture, "what?");
  Cancel cancel;
  question.cancel = cancel.get();
  const Result result = engine.generate(question, {.on_progress = [&](vlm_phase phase, auto...) {
                                          REQUIRE(phase <= when);
                                          if (phase == when) cancel.set();
                                        }});
  CHECK(result->finish_reason == VLM_FINISH_CANCELLED);
  CHECK(result->token_count == (when == VLM_PHASE_GENERATE ? 1 : 0));
  CHECK(result.text().size() == result->token_count);

  cancel.reset();
  CHECK(trace(engine.generate(question)) == cold(question));
}

TEST_CASE("a signal handler can cancel a long prefill") {
  static Cancel cancel;
  const auto previous = std::signal(SIGUSR1, [](int) { cancel.set(); });
  Options options;
  options.context = 1 << 20;
  const Engine engine(options);
  const std::string document(1'000'000, 'a');
  Question question(document.c_str());
  question.cancel = cancel.get();
  const Result result =
      engine.generate(question, {.on_progress = [](auto...) { std::raise(SIGUSR1); }});
  std::signal(SIGUSR1, previous);
  CHECK(result->finish_reason == VLM_FINISH_CANCELLED);
  CHECK(trace(engine.generate(Question("go on"))) == cold(Question("go on")));
}

TEST_CASE("a callback cancels by returning false, or in C++ by throwing") {
  const Engine engine{Options()};
  Question question("go on");
  CHECK_THROWS_WITH(
      engine.generate(question, {[](std::string_view) { throw std::runtime_error("mine"); }}),
      "mine");
  question.on_text = [](const char*, std::size_t, void*) { return false; };
  const Result result = engine.generate(question);
  CHECK(result->finish_reason == VLM_FINISH_CANCELLED);
  CHECK(result->token_count == 1);
}

TEST_CASE("a bad request is a named error, and the engine stays usable") {
  const Engine engine{Options()};
  const Picture picture(0);
  const auto refused = [&](vlm_status status, const char* words, const auto& spoil) {
    Question question(picture, "what?");
    spoil(question);
    check_fails(status, words, [&] { engine.generate(question); });
  };
  const auto invalid = [&](const char* words, const auto& spoil) {
    refused(VLM_ERROR_INVALID_ARGUMENT, words, spoil);
  };
  invalid("struct_size", [](Question& q) { q.struct_size = 0; });
  invalid("no messages", [](Question& q) { q.message_count = 0; });
  invalid("a message is null", [](Question& q) { q.messages = nullptr; });
  invalid("role", [](Question& q) { q.turn.role = "<start>"; });
  invalid("a text is null", [](Question& q) { q.parts[1].data = nullptr; });
  invalid("stride", [](Question& q) { q.parts[0].stride = 7; });
  invalid("temperature", [](Question& q) { q.temperature = std::nanf(""); });
  invalid("top_p", [](Question& q) { q.top_p = 1.5F; });
  invalid("top_k", [](Question& q) { q.top_k = -2; });
  invalid("repeat_penalty", [](Question& q) { q.repeat_penalty = 0; });
  invalid("top_logprobs", [](Question& q) { q.top_logprobs = TinyModel::kVocabulary + 1; });
  invalid("max_tokens", [](Question& q) { q.max_tokens = -1; });
  invalid("max_slices", [](Question& q) { q.max_slices = -1; });
  invalid("reasoning_budget", [](Question& q) { q.reasoning_budget = -1; });
  invalid("reasoning is null", [](Question& q) { q.turn.reasoning_size = 1; });
  invalid("only an assistant's", [](Question& q) { q.turn = message("user", q.parts, "hm"); });
  invalid("raw prompt", [](Question& q) { q.raw = true, q.thinking = VLM_THINKING_OFF; });
  invalid("presence_penalty", [](Question& q) { q.presence_penalty = 3; });
  invalid("frequency_penalty", [](Question& q) { q.frequency_penalty = -3; });
  invalid("logit_bias is null", [](Question& q) { q.logit_bias_count = 1; });
  invalid("an assistant's", [](Question& q) { q.continue_message = true; });
  invalid("only a tool's", [](Question& q) { q.turn.tool_call_id = "1"; });
  invalid("not both", [](Question& q) { q.prompt_count = 1; });
  invalid("stop is null", [](Question& q) { q.stop_count = 1; });
  invalid("empty", [](Question& q) { q.raw = true, q.turn.part_count = 0; });

  const std::string notes = TinyModel::shared().write("notes.jpg", "not a picture");
  refused(VLM_ERROR_BAD_IMAGE, "notes.jpg",
          [&](Question& q) { q.parts[0] = vlm_image_file_part(notes.c_str()); });
  refused(VLM_ERROR_IO, "absent.png",
          [](Question& q) { q.parts[0] = vlm_image_file_part("absent.png"); });
  refused(VLM_ERROR_LIMIT_EXCEEDED, "100000",
          [](Question& q) { q.parts[0].width = q.parts[0].height = 100'000; });

  const std::string tome(1 << 20, 'a');
  refused(VLM_ERROR_LIMIT_EXCEEDED, "far more than the context",
          [&](Question& q) { q.parts[1] = text_part(tome); });

  CHECK(trace(engine.generate(Question(picture, "what?"))) == cold(Question(picture, "what?")));
}

TEST_CASE("bad engine options are named errors") {
  const auto refused = [](vlm_status status, const char* words, const auto& spoil) {
    Options options;
    spoil(options);
    check_fails(status, words, [&] { const Engine engine(options); });
  };
  refused(VLM_ERROR_IO, "absent.gguf", [](Options& o) { o.model = "/absent.gguf"; });
  refused(VLM_ERROR_INVALID_ARGUMENT, "model is null", [](Options& o) { o.model = nullptr; });
  refused(VLM_ERROR_INVALID_ARGUMENT, "threads", [](Options& o) { o.threads = -1; });
  refused(VLM_ERROR_INVALID_ARGUMENT, "context", [](Options& o) { o.context = -1; });
  refused(VLM_ERROR_INVALID_ARGUMENT, "max_batch", [](Options& o) { o.max_batch = 0; });
}

TEST_CASE("what lies past an older program's shorter struct is not read") {
  Question question("go on");
  const std::vector<float> expected = cold(question);
  question.struct_size = offsetof(vlm_request, thinking);
  question.turn.struct_size = offsetof(vlm_message, reasoning);
  question.reasoning_budget = -1;
  question.turn.reasoning_size = 1;
  CHECK(cold(question) == expected);
}

TEST_CASE("a newer program's longer struct works while its new fields are unset") {
  struct {
    vlm_engine_options known;
    std::int64_t newer = 1;
  } options;
  vlm_engine_options_init(&options.known, sizeof options);
  options.known.model = TinyModel::shared().path().c_str();
  CHECK(Engine(options.known).info().max_batch == 8);
  options.newer = 1;
  check_fails(VLM_ERROR_UNSUPPORTED, "update", [&] { const Engine engine(options.known); });
}

TEST_CASE("values that are not finite fail only their own request") {
  const Picture picture(0);
  Question text("go on");
  text.max_tokens = 300;
  const TinyModel blind({.spoiled_tensor = "model.vision_model.post_layernorm.bias"});
  const Engine engine{Options(blind)};
  auto neighbour = std::async(std::launch::async, [&] { return engine.generate(text); });
  check_fails(VLM_ERROR_NUMERICAL, "embeddings", [&] { engine.generate(Question(picture, "?")); });
  CHECK(trace(neighbour.get()) == cold(text));

  const TinyModel mute({.spoiled_tensor = "model.text_model.norm.weight"});
  check_fails(VLM_ERROR_NUMERICAL, "logits", [&] { Engine(Options(mute)).generate(text); });
}

TEST_CASE("after fork an old engine is an error, and a new one works") {
  const Options options;
  vlm_engine* engine = nullptr;
  check(vlm_engine_create(&options, &engine));
  const Question question("go on");
  const std::vector<float> expected = cold(question);
  CHECK(succeeds_in_child([&] {
    vlm_result* result = nullptr;
    const bool refused = vlm_generate(engine, &question, &result) == VLM_ERROR_INVALID_ARGUMENT &&
                         std::string_view(vlm_last_error()).find("fork") != std::string_view::npos;
    vlm_engine_free(engine);
    return refused && cold(question) == expected;
  }));
  vlm_engine_free(engine);
}

/// The processor time of every other thread.
std::chrono::nanoseconds others_time() {
  std::int64_t total = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::int64_t time = 0;
    std::ifstream(task.path() / "schedstat") >> time;
    if (task.path().filename() != std::to_string(gettid())) total += time;
  }
  return std::chrono::nanoseconds(total);
}

TEST_CASE("an idle engine's threads stop running altogether") {
  const Engine engine{Options()};
  const Picture picture(0);
  engine.generate(Question(picture, "what?"));
  REQUIRE(others_time().count() > 0);
  // They spin for a moment first.
  bool is_still = false;
  for (int attempt = 0; attempt < 100 && !is_still; ++attempt) {
    const auto before = others_time();
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    is_still = others_time() == before;
  }
  CHECK(is_still);
}

TEST_CASE("warnings go to the log callback, and nothing to stdout or stderr") {
  const std::string output = TinyModel::shared().write("output.txt", "");
  CHECK(succeeds_in_child([&] {
    if (std::freopen(output.c_str(), "a", stdout) == nullptr) return false;
    dup2(STDOUT_FILENO, STDERR_FILENO);
    Options options;
    options.context = TinyModel::kContext + 1;
    const Picture picture(0);
    Question question(picture, "what?");
    question.top_k = 5;
    cold(question, options);

    int warnings = 0;
    options.user = &warnings;
    options.on_log = [](vlm_log_level level, const char*, void* user) {
      if (level == VLM_LOG_WARNING) ++*static_cast<int*>(user);
    };
    const Engine engine(options);
    engine.generate(question);
    question.parts[0] = vlm_image_bytes_part("\xFF\xD8\xFF\xE0 cut", 8);
    vlm_result* result = nullptr;
    const vlm_status status = vlm_generate(engine.get(), &question, &result);
    std::fflush(nullptr);
    return status == VLM_ERROR_BAD_IMAGE && warnings == 2;
  }));
  CHECK(std::filesystem::file_size(output) == 0);
}

}  // namespace
}  // namespace vlm::test
