#pragma once

#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <cstdint>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/engine/tiny_model.h"
#include "vlm/vlm.hpp"

namespace vlm::test {

struct Options : EngineOptions {
  explicit Options(const TinyModel& tiny = TinyModel::shared()) {
    model = tiny.path().c_str();
    threads = 2;
  }
};

/// Square noise, as packed RGB. With no limit on slices it makes five views.
struct Picture {
  static constexpr int kSide = 40;

  explicit Picture(unsigned seed) : pixels(3 * kSide * kSide, '\0') {
    std::ranges::generate(pixels, std::minstd_rand(seed + 1));
  }
  vlm_part part() const {
    return vlm_image_pixels_part(pixels.data(), kSide, kSide, VLM_PIXELS_RGB, 0);
  }

  std::string pixels;
};

/// A request of one user message, for a short answer with log-probabilities.
struct Question : Request {
  explicit Question(std::vector<vlm_part> given) : parts(std::move(given)) {
    messages = &turn;
    message_count = 1;
    max_tokens = 12;
    top_logprobs = 3;
  }
  explicit Question(const char* text) : Question(std::vector{vlm_text_part(text)}) {}
  Question(const Picture& picture, const char* text)
      : Question({picture.part(), vlm_text_part(text)}) {}
  Question(const Question&) = delete;

  std::vector<vlm_part> parts;
  vlm_message turn = message("user", parts);
};

/// A question, its answer and another question.
struct Chat : Question {
  Chat(std::vector<vlm_part> first, std::string_view reasoning, std::string_view answer,
       std::string_view next)
      : Question(std::move(first)),
        later{text_part(answer), text_part(next)},
        turns{turn, message("assistant", {later.data(), 1}, reasoning),
              message("user", {&later[1], 1})} {
    messages = turns.data();
    message_count = turns.size();
  }

  std::array<vlm_part, 2> later;
  std::array<vlm_message, 3> turns;
};

/// With # for each special token.
inline std::string prompt_text(const Result& result) {
  std::string text;
  for (const TokenId id : result.prompt_ids()) text += id < 256 ? static_cast<char>(id) : '#';
  return text;
}

/// Each token and its log-probabilities, to be compared exactly.
inline std::vector<float> trace(const Result& result) {
  std::vector<float> values;
  for (std::size_t step = 0; step < result->token_count; ++step) {
    values.push_back(static_cast<float>(result.token_ids()[step]));
    for (const vlm_logprob& entry : result.logprobs(step)) {
      values.insert(values.end(), {static_cast<float>(entry.id), entry.logprob});
    }
  }
  return values;
}

/// The trace of a request that has an engine to itself.
inline std::vector<float> cold(const vlm_request& request, const Options& options = Options()) {
  return trace(Engine(options).generate(request));
}

template <class Call>
void check_fails(vlm_status status, const std::string& words, const Call& call) {
  try {
    call();
    FAIL_CHECK("no error about: " << words);
  } catch (const Exception& error) {
    CHECK_THAT(error.what(), Catch::Contains(words));
    CHECK(error.status() == status);
  }
}

}  // namespace vlm::test
