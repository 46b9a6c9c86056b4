#include <deque>
#include <future>

#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

std::string words(std::size_t length, unsigned seed) {
  std::minstd_rand random(seed + 1);
  std::string text(length, ' ');
  std::ranges::generate(text, [&] { return static_cast<char>('a' + random() % 26); });
  return text;
}

TEST_CASE("the thread count does not change an answer") {
  const Picture picture(0);
  const Question question(picture, "what?");
  Options options;
  options.threads = GENERATE(1, 3);
  CHECK(cold(question, options) == cold(question));
}

TEST_CASE("requests that run together get what they would get alone") {
  Options options;
  options.max_batch = GENERATE(3, 8);
  options.precision = GENERATE(VLM_PRECISION_FAST, VLM_PRECISION_EXACT);
  const std::vector<Picture> pictures = {Picture(0), Picture(1), Picture(2)};
  std::deque<std::string> texts;
  std::deque<Question> questions;
  for (const int length : {3, 20, 60, 61, 200, 1100, 5, 6, 7, 70, 8, 9}) {
    const auto index = static_cast<int>(questions.size());
    const char* text = texts.emplace_back(words(length, index % 2)).c_str();
    Question& question = index < 6 ? questions.emplace_back(text)
                                   : questions.emplace_back(pictures[index % 3], text);
    question.max_tokens = 10 + 7 * index;
    question.temperature = static_cast<float>(index % 2);
    question.seed = index;
  }

  const Engine engine(options);
  std::vector<std::future<Result>> results;
  results.reserve(questions.size());
  for (const Question& question : questions) {
    results.push_back(std::async(std::launch::async, [&] { return engine.generate(question); }));
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    CAPTURE(i);
    CHECK(trace(results[i].get()) == cold(questions[i], options));
  }
}

TEST_CASE("two engines work side by side, and one outlives the other") {
  const TinyModel other({.chat_template = kSwitchTemplate});
  const Picture picture(0);
  Question question(picture, "what?");
  question.max_tokens = 100;
  const Engine engine{Options()};
  auto beside = std::async(std::launch::async, [&] { return cold(question, Options(other)); });
  const std::vector<float> own = trace(engine.generate(question));
  const std::vector<float> others = beside.get();
  CHECK(own != others);
  CHECK(own == cold(question));
  CHECK(others == cold(question, Options(other)));
  engine.clear_caches();
  CHECK(trace(engine.generate(question)) == own);
}

TEST_CASE("a request joins and leaves while another decodes and its callback is busy") {
  Options options;
  options.context = 1 << 20;
  const Engine engine(options);
  const Picture picture(0);
  const Question guest(picture, "what?");
  Question host("go on");
  Cancel cancel;
  host.cancel = cancel.get();
  host.max_tokens = 0;

  int tokens = 0;
  std::vector<float> guest_trace;
  const Result result = engine.generate(host, {[&](std::string_view) {
                                          if (++tokens == 1)
                                            guest_trace = trace(engine.generate(guest));
                                          if (tokens == 400) cancel.set();
                                        }});
  CHECK(guest_trace == cold(guest));
  cancel.reset();
  host.max_tokens = 400;
  CHECK(trace(result) == cold(host));
}

TEST_CASE("a second question about a picture reuses it, and equals a cold one") {
  Options options;
  options.cache_format = GENERATE(VLM_CACHE_F16, VLM_CACHE_INT8, VLM_CACHE_INT8_HADAMARD);
  const std::string text = words(GENERATE(4, 90), 0);
  const Engine engine(options);
  const Picture picture(0);
  engine.generate(Question(picture, "what?"));
  engine.generate(Question("a title for this chat"));

  const Question second(picture, text.c_str());
  const Result result = engine.generate(second);
  CHECK(trace(result) == cold(second, options));
  CHECK(result->image_decode_s + result->encode_s == 0);
  const auto rest = result.prompt_ids().subspan(result->cached_count);
  CHECK(std::ranges::count(rest, TinyModel::kPlaceholder) == 0);

  const Result again = engine.generate(second);
  CHECK(trace(again) == trace(result));
  CHECK(again->cached_count == again->prompt_count - 1);
}

TEST_CASE("rows are not reused in another mode") {
  const Engine engine{Options()};
  const std::string text = words(80, 0);
  const std::string start = text.substr(0, 10);
  // Only the first four rows, which are streamed in every prompt, have the same mode in both.
  for (const auto& [asked, cached] : {std::pair(text.c_str(), 0U), std::pair(start.c_str(), 4U)}) {
    const Result result = engine.generate(Question(asked));
    CHECK(result->cached_count == cached);
    CHECK(trace(result) == cold(Question(asked)));
  }
}

TEST_CASE("the same prompt with a new image, or new options, is a new question") {
  const Engine engine{Options()};
  Picture picture(0);
  Question question(picture, "what?");
  const std::vector<float> first = trace(engine.generate(question));
  SECTION("its last pixel") { picture.pixels.back() ^= '\x80'; }
  SECTION("its slices") { question.max_slices = 1; }
  const std::vector<float> second = trace(engine.generate(question));
  CHECK(second != first);
  CHECK(second == cold(question));
}

TEST_CASE("known images in another order need no tower") {
  const Engine engine{Options()};
  const Picture a(0);
  const Picture b(1);
  engine.generate(Question({a.part(), b.part()}));
  const Question swapped({b.part(), vlm_text_part("and"), a.part()});
  const Result result = engine.generate(swapped);
  CHECK(result->encode_s == 0);
  CHECK(trace(result) == cold(swapped));
}

TEST_CASE("a chat's next turn computes only what is new") {
  const Engine engine{Options()};
  const Picture picture(0);
  Question first(picture, "what?");
  first.max_tokens = GENERATE(12, 70);
  const Result answer = engine.generate(first);

  const Chat next(first.parts, "", answer.text(), "why?");
  CHECK(engine.generate(next)->cached_count == answer->prompt_count + answer->token_count - 1);
}

TEST_CASE("memory levels off over a thousand images, and can be freed") {
  Options options;
  options.threads = 1;
  options.cache_bytes = 1 << 20;
  const Engine engine(options);
  const auto ask = [&](unsigned seed) {
    const Picture picture(seed);
    Question question(picture, "?");
    question.max_slices = question.max_tokens = 1;
    return engine.generate(question);
  };
  for (unsigned seed = 0; seed < 1000; ++seed) {
    ask(seed);
    REQUIRE(engine.cached_bytes() <= options.cache_bytes);
  }
  CHECK(engine.cached_bytes() > options.cache_bytes / 2);
  CHECK(ask(998)->encode_s == 0);
  CHECK(ask(0)->encode_s > 0);

  engine.clear_caches();
  CHECK(engine.cached_bytes() == 0);
  CHECK(ask(0)->cached_count == 0);
}

}  // namespace
}  // namespace vlm::test
