// Replaces operator new for the whole program, libvlm included, to count calls and fail one.

#include <array>
#include <atomic>
#include <cstdlib>
#include <latch>
#include <new>
#include <thread>

#include "kernels/attention/kernels.h"
#include "tests/engine/requests.h"

namespace {

std::atomic<std::int64_t> allocations = 0;
std::atomic<std::int64_t> doomed_allocation = -1;

void* allocate(std::size_t size, std::size_t alignment) {
  void* memory = nullptr;
  if (allocations++ == doomed_allocation || posix_memalign(&memory, alignment, size) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

[[gnu::noinline]] void release(void* memory) { std::free(memory); }

}  // namespace

void* operator new(std::size_t size) { return allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { release(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept { release(memory); }

namespace vlm::test {
namespace {

TEST_CASE("whichever allocation fails, the answer is right or an error, and the next is right") {
  const Picture picture(0);
  Question question(picture, "what?");
  question.max_slices = 1;
  question.max_tokens = 3;
  Options options;
  options.threads = 1;
  const std::vector<float> expected = cold(question);

  int errors = 0;
  for (std::int64_t index = 0;; ++index) {
    CAPTURE(index);
    const Engine engine(options);
    vlm_result* answer = nullptr;
    doomed_allocation = allocations + index;
    const vlm_status status = vlm_generate(engine.get(), &question, &answer);
    const bool struck = doomed_allocation.exchange(-1) < allocations;
    if (status == VLM_OK) {
      REQUIRE(trace(Result(answer)) == expected);
    } else {
      REQUIRE(status == VLM_ERROR_OUT_OF_MEMORY);
      ++errors;
    }
    REQUIRE(trace(engine.generate(question)) == expected);
    if (!struck) break;
  }
  CHECK(errors > 100);
}

TEST_CASE("so too with tools") {
  const TinyModel model({.chat_template = R"({{ tools | tojson }}{% for m in messages %}
    {{ m.content }}{% for c in m.tool_calls %}<tool_call>{{ '\n' }}{{ c.function | tojson }}
    {% endfor %}{% endfor %}</think>)"});
  Question question("q");
  question.tools = R"([{"type": "function", "function": {"name": "f"}}])";
  question.tool_choice = VLM_TOOL_CHOICE_REQUIRED;
  question.max_tokens = 100;
  Options options(model);
  options.threads = 1;
  const Engine engine(options);
  const Result expected = engine.generate(question);
  REQUIRE(expected->tool_call_count == 1);

  for (std::int64_t index = 0;; index += 3) {
    CAPTURE(index);
    vlm_result* answer = nullptr;
    doomed_allocation = allocations + index;
    const vlm_status status = vlm_generate(engine.get(), &question, &answer);
    const bool struck = doomed_allocation.exchange(-1) < allocations;
    if (status != VLM_ERROR_OUT_OF_MEMORY) {
      check(status);
      REQUIRE(trace(Result(answer)) == trace(expected));
    }
    if (!struck) break;
  }
}

TEST_CASE("so too with a schema that is new to the engine") {
  const TinyModel model;
  Options options(model);
  options.threads = 1;
  const Engine engine(options);
  Question question("q");
  question.max_tokens = 500;
  for (std::int64_t index = 0;; ++index) {
    CAPTURE(index);
    const std::string wanted = R"({"a":[)" + std::to_string(index) + R"(,"b"]})";
    const std::string schema = R"({"type": "object", "enum": [)" + wanted + R"(], "title": "T"})";
    question.json_schema = schema.c_str();
    vlm_result* answer = nullptr;
    doomed_allocation = allocations + index;
    const vlm_status status = vlm_generate(engine.get(), &question, &answer);
    const bool struck = doomed_allocation.exchange(-1) < allocations;
    if (status != VLM_ERROR_OUT_OF_MEMORY) {
      check(status);
      std::string text(Result(answer).text());
      std::erase_if(text, [](char c) { return c <= ' '; });
      REQUIRE(text == wanted);
    }
    if (!struck) break;
  }
}

TEST_CASE("whichever allocation fails while a model loads, that is an error") {
  const TinyModel model;
  Options options(model);
  const std::string folder = std::string(options.model) + '/';
  options.model = folder.c_str();
  options.threads = 1;
  for (std::int64_t index = 0;; ++index) {
    CAPTURE(index);
    vlm_engine* engine = nullptr;
    doomed_allocation = allocations + index;
    const vlm_status status = vlm_engine_create(&options, &engine);
    const bool struck = doomed_allocation.exchange(-1) < allocations;
    vlm_engine_free(engine);
    REQUIRE((status == VLM_OK || (struck && status == VLM_ERROR_OUT_OF_MEMORY)));
    if (!struck) break;
  }
}

TEST_CASE("in a batch, an allocation that fails costs at most one request") {
  constexpr int kRequests = 3;
  Question question("go on");
  question.max_tokens = 150;
  Options options;
  options.threads = 1;
  options.cache_bytes = 0;
  const std::vector<float> expected = cold(question);
  const Engine engine(options);

  for (std::int64_t index = 0;; index += 3) {
    CAPTURE(index);
    std::array<vlm_result*, kRequests> answers{};
    std::latch start(1);
    std::vector<std::jthread> callers;
    callers.reserve(kRequests);
    for (vlm_result*& answer : answers) {
      callers.emplace_back([&] {
        start.wait();
        vlm_generate(engine.get(), &question, &answer);
      });
    }
    doomed_allocation = allocations + index;
    start.count_down();
    callers.clear();
    const bool struck = doomed_allocation.exchange(-1) < allocations;
    REQUIRE(std::ranges::count(answers, nullptr) <= 1);
    for (vlm_result* answer : answers) {
      if (answer != nullptr) REQUIRE(trace(Result(answer)) == expected);
    }
    if (!struck) break;
  }
}

TEST_CASE("the token loop allocates only as the cache of keys and values grows") {
  Options options;
  options.threads = 1;
  const Engine engine(options);
  Question question("go on");
  question.top_logprobs = 0;
  question.temperature = 1;
  question.top_p = 0.9F;
  question.repeat_penalty = 1.1F;
  question.ignore_eos = true;
  const auto allocations_for = [&](int tokens) {
    question.max_tokens = tokens;
    engine.clear_caches();
    const std::int64_t before = allocations;
    engine.generate(question, {[](std::string_view) {}});
    return allocations - before;
  };
  // A page, its owner, its record in the prefix cache, and its share of the tables' growth.
  constexpr int kAllocationsPerPage = 4;
  constexpr int kPages = 16;
  constexpr int kMoreTokens = kPages * kernels::kPagePositions;
  allocations_for(100 + kMoreTokens);
  CHECK(allocations_for(100 + kMoreTokens) - allocations_for(100) <=
        kPages * TinyModel::kLayers * kAllocationsPerPage);
}

}  // namespace
}  // namespace vlm::test
