#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include <thread>
#include <tuple>

#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

/// The picture as a 24-bit BMP, whose rows are BGR and run from the bottom.
std::string as_bmp(const Picture& picture) {
  constexpr std::uint32_t kSide = Picture::kSide;
  const std::array<std::uint32_t, 13> header = {
      54 + 3 * kSide * kSide, 0, 54, 40, kSide, kSide, 1 | 24 << 16};
  std::string bytes = "BM" + std::string(reinterpret_cast<const char*>(&header), sizeof header);
  for (int y = kSide - 1; y >= 0; --y) {
    for (std::uint32_t x = 0; x < kSide; ++x) {
      const char* rgb = &picture.pixels[3 * (y * kSide + x)];
      bytes += {rgb[2], rgb[1], rgb[0]};
    }
  }
  return bytes;
}

TEST_CASE("an engine describes itself") {
  Options options;
  const Engine fast(options);
  CHECK(fast.info().files.model == TinyModel::shared().path());
  CHECK(fast.info().has_vision);
  CHECK(fast.info().context == TinyModel::kContext);
  CHECK(fast.info().vocabulary == TinyModel::kVocabulary);
  CHECK(fast.info().cache_format == VLM_CACHE_F16);
  CHECK(fast.info().temperature == 0);
  options.precision = VLM_PRECISION_EXACT;
  CHECK(Engine(options).info().cache_format == VLM_CACHE_F32);
  CHECK(locate_model(options.model)->model == TinyModel::shared().path());
}

TEST_CASE("an answer streams on the calling thread, after each phase has finished in order") {
  const Picture picture(0);
  std::string streamed;
  std::vector<std::tuple<vlm_phase, std::int64_t, std::int64_t>> reports;
  const std::thread::id caller = std::this_thread::get_id();
  const Result result = Engine(Options()).generate(
      Question(picture, "what?"), {[&](std::string_view text) { streamed += text; },
                                   [&](vlm_phase phase, std::int64_t done, std::int64_t total) {
                                     REQUIRE(std::this_thread::get_id() == caller);
                                     reports.emplace_back(phase, done, total);
                                   }});

  CHECK(result.text() == streamed);
  CHECK(std::ranges::equal(result.text(), result.token_ids()));
  CHECK(result->finish_reason == VLM_FINISH_LENGTH);
  CHECK(std::ranges::count(result.prompt_ids(), TinyModel::kPlaceholder) ==
        5 * TinyModel::kViewTokens);
  CHECK(std::ranges::is_sorted(reports));
  for (const auto& [phase, total] : {std::pair<vlm_phase, std::int64_t>{VLM_PHASE_IMAGE_DECODE, 1},
                                     {VLM_PHASE_ENCODE, 5},
                                     {VLM_PHASE_PREFILL, result->prompt_count},
                                     {VLM_PHASE_GENERATE, 12}}) {
    CHECK(std::ranges::count(reports, std::tuple(phase, total, total)) == 1);
  }
  CHECK(std::min({result->image_decode_s, result->encode_s, result->prefill_s, result->decode_s}) >
        0);
  CHECK(result->first_token_s >= result->image_decode_s + result->encode_s + result->prefill_s);
}

TEST_CASE("a path, encoded bytes and pixels with a stride are the same image") {
  const Picture picture(1);
  const std::string bmp = as_bmp(picture);
  const std::string path = TinyModel::shared().write("picture.bmp", bmp);
  std::string padded;
  for (std::size_t i = 0; i < picture.pixels.size(); i += 3) {
    padded += picture.pixels.substr(i, 3) + '\xFF';
    if ((i / 3 + 1) % Picture::kSide == 0) padded += "pad";
  }
  const std::vector<float> expected = cold(Question(picture, "what?"));
  for (const vlm_part& image :
       {vlm_image_file_part(path.c_str()), vlm_image_bytes_part(bmp.data(), bmp.size()),
        vlm_image_pixels_part(padded.data(), Picture::kSide, Picture::kSide, VLM_PIXELS_RGBA,
                              4 * Picture::kSide + 3)}) {
    CHECK(cold(Question({image, vlm_text_part("what?")})) == expected);
  }
  CHECK(is_image(std::as_bytes(std::span(bmp))));
  CHECK(image_page_count(std::as_bytes(std::span(bmp))) == 1);
  CHECK_FALSE(vlm_is_image("a caption", 9));
}

TEST_CASE("each pixel format is read in its own order, and is part of an image's identity") {
  const Engine engine{Options()};
  const auto answer = [&](vlm_pixel_format format, std::string_view pixel) {
    return trace(engine.generate(
        Question({vlm_image_pixels_part(pixel.data(), 1, 1, format, 0), vlm_text_part("?")})));
  };
  const std::vector<float> opaque = answer(VLM_PIXELS_RGB, "\x10\x20\x30");
  CHECK(answer(VLM_PIXELS_BGR, "\x10\x20\x30") != opaque);
  CHECK(answer(VLM_PIXELS_BGR, "\x30\x20\x10") == opaque);
  CHECK(answer(VLM_PIXELS_RGBX, "\x10\x20\x30\x7F") == opaque);
  CHECK(answer(VLM_PIXELS_BGRX, "\x30\x20\x10\x7F") == opaque);
  const std::vector<float> on_white = answer(VLM_PIXELS_RGB, "\x90\xA0\xB0");
  CHECK(answer(VLM_PIXELS_RGBA_PREMULTIPLIED, "\x10\x20\x30\x7F") == on_white);
  CHECK(answer(VLM_PIXELS_BGRA_PREMULTIPLIED, "\x30\x20\x10\x7F") == on_white);
  CHECK(answer(VLM_PIXELS_BGRA, "\x60\x40\x20\x7F") == on_white);
  CHECK(answer(VLM_PIXELS_GRAY, "\x10") == answer(VLM_PIXELS_RGB, "\x10\x10\x10"));
}

TEST_CASE("only a raw prompt's text makes special tokens") {
  const Engine engine{Options()};
  Question question("<start>hi");
  CHECK(prompt_text(engine.generate(question)) == "#user:<start>hi#\n#assistant:");
  question.raw = true;
  CHECK(prompt_text(engine.generate(question)) == "#hi");
}

TEST_CASE("a raw prompt's image stands at its marker, or else where its part is") {
  const Picture picture(2);
  const auto prompt_for = [&](const char* text) {
    Question question(picture, text);
    question.raw = true;
    question.max_slices = 1;
    return prompt_text(Engine(Options()).generate(question));
  };
  const std::string image(TinyModel::kViewTokens + 3, '#');
  CHECK(prompt_for("ab") == image + "ab");
  CHECK(prompt_for("a<image>b") == "a" + image + "b");
  check_fails(VLM_ERROR_INVALID_ARGUMENT, "one place", [&] { prompt_for("<image><image>"); });
}

TEST_CASE("every declared end token ends the answer, unless the request ignores them") {
  Question question("go on");
  const std::string endless(Engine(Options()).generate(question).text());
  const std::size_t end = endless.find(endless[5]);
  const TinyModel model({fmt::format(R"({{"eos_token_id": [256, {}]}})", int{endless[end]})});
  const Engine engine{Options(model)};

  const Result result = engine.generate(question);
  CHECK(result->finish_reason == VLM_FINISH_STOP);
  CHECK(result.text() == endless.substr(0, end));
  CHECK(std::ranges::equal(result.token_ids(), endless.substr(0, end + 1)));
  question.ignore_eos = true;
  CHECK(engine.generate(question).text() == endless);
}

TEST_CASE("a stop string ends the answer, and the mere start of one is not lost") {
  const Engine engine{Options()};
  Question question("go on");
  const std::string endless(engine.generate(question).text());
  const auto stopped_by = [&](const std::string& stop) {
    const char* pointer = stop.c_str();
    Request request = question;
    request.stop = &pointer;
    request.stop_count = 1;
    return engine.generate(request);
  };
  const std::string stop = endless.substr(4, 3);
  CHECK(stopped_by(stop).text() == endless.substr(0, endless.find(stop)));
  CHECK(stopped_by(stop)->finish_reason == VLM_FINISH_STOP);
  CHECK(stopped_by(endless.substr(10) + "!").text() == endless);
}

TEST_CASE("unset sampling fields are the checkpoint's") {
  const TinyModel model({R"({"do_sample": true, "temperature": 1.5, "top_k": 9, "top_p": 0.75})"});
  Question question("go on");
  const std::vector<float> sampled = cold(question, Options(model));
  CHECK(sampled != cold(question));
  question.temperature = 0;
  CHECK(cold(question, Options(model)) == cold(question));
  std::tie(question.temperature, question.top_k, question.top_p) = std::tuple(1.5F, 9, 0.75F);
  CHECK(cold(question) == sampled);
}

TEST_CASE("log-probabilities may cover the whole vocabulary") {
  Question question("go on");
  question.top_logprobs = TinyModel::kVocabulary;
  const Result result = Engine(Options()).generate(question);
  double mass = 0;
  for (const vlm_logprob& entry : result.logprobs(11)) mass += std::exp(entry.logprob);
  CHECK(mass == Approx(1));
  CHECK(result.logprobs(11).front().id == result.token_ids()[11]);
}

TEST_CASE("a prompt past the context is refused before any work, and an answer ends at it") {
  const Picture picture(3);
  Question question(picture, "what?");
  const auto needed = static_cast<int>(Engine(Options()).generate(question)->prompt_count);
  Options options;
  options.context = needed - 1;
  check_fails(VLM_ERROR_LIMIT_EXCEEDED,
              fmt::format("{} tokens, and the context holds {}", needed, needed - 1), [&] {
                Engine(options).generate(question, {.on_progress = [](auto...) { FAIL("work"); }});
              });

  options.context = needed + 5;
  question.max_tokens = GENERATE(0, 12);
  const Result result = Engine(options).generate(question);
  CHECK(result->token_count == 5);
  CHECK(result->finish_reason == VLM_FINISH_LENGTH);
}

}  // namespace
}  // namespace vlm::test
