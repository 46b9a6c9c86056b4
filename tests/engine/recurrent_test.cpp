// The engine around a recurrent decoder, whose last layer records what it is given.

#include <atomic>
#include <cmath>
#include <deque>
#include <future>
#include <memory>
#include <thread>

#include "engine/engine.h"
#include "tests/engine/placed_vision.h"
#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

using models::Position;

constexpr Index kWidth = 64;
constexpr Index kStateFloats = 1 << 18;
constexpr Index kStateBytes = kStateFloats * Index{sizeof(float)};

class IdleMixer : public models::Mixer {
 public:
  std::unique_ptr<models::MixerState> new_state(kernels::CacheFormat /*format*/) const override {
    return {};
  }
  Index state_bytes(Index /*positions*/, kernels::CacheFormat /*format*/) const override {
    return 0;
  }
  void forward(const models::Pass& /*pass*/, Index /*layer*/, ConstRows /*input*/,
               Rows /*residual*/) const override {}
};

/// Its state never forgets, and shows any difference in a row's input, mode or position.
class RecordingMixer : public IdleMixer {
 public:
  Index recurrent_size() const override { return kStateFloats; }

  void forward(const models::Pass& pass, Index /*layer*/, ConstRows input,
               Rows residual) const override {
    Index in = 0;
    Index out = 0;
    for (const models::Span& span : pass.spans) {
      const auto [before, state] = pass.recurrent_state(span);
      if (before != state) std::copy_n(before, kStateFloats, state);
      const Index rows = std::ssize(span.ids);
      for (Index row = 0; row < rows; ++row, ++in) {
        const auto number = static_cast<std::int32_t>(span.start() + row);
        const Position place =
            span.positions.empty() ? Position{number, number, number} : span.positions[row];
        positions.push_back(place);
        const auto phase = static_cast<float>(place[1] + static_cast<int>(pass.mode));
        for (Index i = 0; i < kWidth; ++i) state[i] += input.row(in)[i] * std::cos(phase);
        if (row >= rows - pass.rows_going_on(span)) std::copy_n(state, kWidth, residual.row(out++));
      }
    }
    while (std::ssize(positions) > hold_after) {
      is_held = true;
      pass.compute.parallel_for("held", 2, [](Index, int) { std::this_thread::yield(); });
    }
  }

  mutable std::vector<Position> positions;  ///< Of every row that has run.
  std::atomic<Index> hold_after = PTRDIFF_MAX;
  mutable std::atomic<bool> is_held = false;
};

/// Asks for long passes, as streamed experts do.
class RecordingFeedForward : public models::FeedForward {
 public:
  void forward(const models::Pass& pass, ConstRows /*input*/, Rows /*residual*/) const override {
    passes.push_back(models::rows_of(pass.spans).size());
  }
  Index wanted_rows() const override { return 3000; }

  mutable std::vector<Index> passes;
};

/// Rows of noise. As a head, its rows for all but the lower-case letters are zero.
std::vector<float> noise(bool is_head) {
  std::vector<float> values(TinyModel::kVocabulary * kWidth);
  std::mt19937 random(is_head);
  std::normal_distribution<float> normal;
  for (Index i = 0; i < std::ssize(values); ++i) {
    if (!is_head || (i / kWidth >= 'a' && i / kWidth <= 'z')) values[i] = normal(random);
  }
  return values;
}

struct Recurrent {
  explicit Recurrent(const std::string& chat_template = kSwitchTemplate,
                     Index cache_bytes = 64 * kStateBytes)
      : files({.chat_template = chat_template}) {
    const auto matrix = [](const std::vector<float>& values) {
      return kernels::WeightMatrix{kernels::WeightFormat::F32,
                                   reinterpret_cast<const std::byte*>(values.data()),
                                   TinyModel::kVocabulary, kWidth};
    };
    const models::RmsNormWeights norm{std::vector(kWidth, 1.0F), 1e-6F};
    models::DecoderWeights weights{matrix(embeddings), {}, norm, matrix(head)};
    weights.layers.push_back(
        {norm, std::make_unique<IdleMixer>(), norm, std::make_unique<RecordingFeedForward>()});
    auto last_mixer = std::make_unique<RecordingMixer>();
    auto last_feed_forward = std::make_unique<RecordingFeedForward>();
    mixer = last_mixer.get();
    feed_forward = last_feed_forward.get();
    weights.layers.push_back({norm, std::move(last_mixer), norm, std::move(last_feed_forward)});
    models::Model model = models::load_model(files.path().string());
    model.decoder = models::Decoder(std::move(weights));
    model.vision = std::make_unique<PlacedVision>(std::move(model.vision));
    Options options;
    options.cache_bytes = cache_bytes;
    engine.emplace(std::move(model), options);
  }

  struct Outcome : engine::Generation {
    Index cached() const { return answer.prompt.cached_rows; }
    Index computed() const { return std::ssize(prompt_ids) - cached(); }
    std::vector<float> trace() const {
      std::vector<float> values(answer.tokens.begin(), answer.tokens.end());
      for (const vlm_logprob& entry : answer.logprobs) values.push_back(entry.logprob);
      return values;
    }
    /// The row after the last placeholder.
    Index image_end() const {
      return std::find(prompt_ids.rbegin(), prompt_ids.rend(), TinyModel::kPlaceholder).base() -
             prompt_ids.begin();
    }
  };

  Outcome ask(const vlm_request& request) { return {engine->generate(request)}; }

  TinyModel files;
  std::vector<float> embeddings = noise(false);
  std::vector<float> head = noise(true);
  RecordingMixer* mixer = nullptr;
  RecordingFeedForward* feed_forward = nullptr;
  std::optional<engine::Engine> engine;
};

std::vector<float> uncached(const vlm_request& request,
                            const std::string& chat_template = kSwitchTemplate) {
  return Recurrent(chat_template, 0).ask(request).trace();
}

TEST_CASE("a second question resumes after the picture, and a repeat just before the answer") {
  const auto [chat_template, tail] = GENERATE(
      table<std::string, Index>({{kPlainTemplate, 1}, {kSwitchTemplate, 7}, {kEffortTemplate, 2}}));
  const std::string text(GENERATE(4, 90), 'x');
  Recurrent model(chat_template);
  const Picture picture(0);
  model.ask(Question(picture, std::string(80, 'y').c_str()));

  const Question second(picture, text.c_str());
  const auto warm = model.ask(second);
  CHECK(warm.cached() == warm.image_end());
  CHECK(warm.trace() == uncached(second, chat_template));
  const auto again = model.ask(second);
  CHECK(again.computed() == tail);
  CHECK(again.trace() == warm.trace());
}

TEST_CASE_METHOD(Recurrent, "each of several pictures has a snapshot") {
  const Picture a(0);
  const Picture b(1);
  ask(Question({a.part(), b.part(), vlm_text_part("compare")}));
  const Question first_alone(a, "what?");
  const auto warm = ask(first_alone);
  CHECK(warm.cached() == warm.image_end());
  CHECK(warm.trace() == uncached(first_alone));
}

TEST_CASE_METHOD(Recurrent, "a turn resumes before the tags that the template has since dropped") {
  const Picture picture(0);
  const std::string text(GENERATE(4, 90), 'x');
  const Question first(picture, text.c_str());
  const auto said = ask(first);
  const Chat next(first.parts, "", said.answer.text, "why?");
  const auto warm = ask(next);
  CHECK(warm.cached() == std::ssize(said.prompt_ids) - 7);
  CHECK(warm.trace() == uncached(next));
}

TEST_CASE("a turn resumes after the answer where the template keeps its reasoning") {
  Recurrent model(kEffortTemplate);
  const std::string text(GENERATE(4, 90), 'x');
  Question first(text.c_str());
  first.reasoning_budget = GENERATE(3, 60);
  first.max_tokens = first.reasoning_budget + 5;
  const auto said = model.ask(first);
  const Index length = std::ssize(said.prompt_ids);
  CHECK(model.ask(Chat(first.parts, said.answer.reasoning, said.answer.text, "why?")).cached() ==
        length + first.max_tokens - 1);
  CHECK(model.ask(Chat(first.parts, "", said.answer.text, "why?")).cached() == length - 2);
}

TEST_CASE_METHOD(Recurrent, "a long start that two prompts shared is kept for a third") {
  const std::string document(300, 'x');
  ask(Question((document + "a?").c_str()));
  CHECK(ask(Question((document + "b?").c_str())).cached() == 0);
  const std::string text = document + "c?";
  const auto third = ask(Question(text.c_str()));
  CHECK(third.cached() == std::ssize("#user:" + document));
  CHECK(third.trace() == uncached(Question(text.c_str())));
}

TEST_CASE("snapshots stay under the byte limit, and answers do not depend on it") {
  const Index limit = GENERATE(kStateBytes / 2, 3 * kStateBytes / 2, 9 * kStateBytes / 2);
  Recurrent model(kSwitchTemplate, limit);
  for (const unsigned seed : {0, 0, 1, 2, 0}) {
    const Picture picture(seed);
    const Question question(picture, "what?");
    CHECK(model.ask(question).trace() == uncached(question));
    CHECK(model.engine->cache().bytes() <= limit);
  }
}

TEST_CASE_METHOD(Recurrent, "recurrent requests that run together get what they would get alone") {
  const std::vector<Picture> pictures = {Picture(0), Picture(1)};
  const std::vector<std::string> texts = {"what?", std::string(70, 'x'), std::string(200, 'x')};
  std::deque<Question> questions;
  std::vector<std::future<Outcome>> outcomes;
  for (std::size_t i = 0; i < 12; ++i) {
    const char* text = texts[i % 3].c_str();
    const Question& question =
        i < 4 ? questions.emplace_back(text) : questions.emplace_back(pictures[i % 2], text);
    outcomes.push_back(std::async(std::launch::async, [&] { return ask(question); }));
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    CHECK(outcomes[i].get().trace() == uncached(questions[i]));
  }
}

TEST_CASE_METHOD(Recurrent, "a pass that is cancelled half way spoils no snapshot") {
  const Picture picture(0);
  const std::string text(200, 'x');
  Question question(picture, text.c_str());
  const auto cold = Recurrent().ask(question);
  Cancel cancel;
  question.cancel = cancel.get();
  mixer->hold_after = cold.image_end();
  auto cancelled = std::async(std::launch::async, [&] { return ask(question); });
  while (!mixer->is_held) std::this_thread::yield();
  cancel.set();
  CHECK(cancelled.get().answer.finish_reason == VLM_FINISH_CANCELLED);

  mixer->hold_after = PTRDIFF_MAX;
  cancel.reset();
  const auto warm = ask(question);
  CHECK(warm.cached() >= cold.image_end());
  CHECK(warm.trace() == cold.trace());
}

TEST_CASE_METHOD(Recurrent, "a decoder that wants long passes gets a long prompt in one") {
  const std::string text(2900, 'x');
  Question question(text.c_str());
  question.max_tokens = 1;
  const Index length = std::ssize(ask(question).prompt_ids);
  CHECK(feed_forward->passes == std::vector<Index>{4, length - 4 - 7, 7});
}

TEST_CASE_METHOD(Recurrent,
                 "a long pass reports its layers, and can be cancelled on hearing of one") {
  const std::string text(2000, 'x');
  Question question(text.c_str());
  std::int64_t heard = 0;
  question.user = &heard;
  question.on_progress = [](vlm_phase, std::int64_t done, std::int64_t, void* user) {
    *static_cast<std::int64_t*>(user) = done;
    return done <= models::Decoder::kSinkRows;
  };
  mixer->hold_after = models::Decoder::kSinkRows;
  const auto outcome = ask(question);
  CHECK(outcome.answer.finish_reason == VLM_FINISH_CANCELLED);
  CHECK(heard == 4 + (std::ssize(outcome.prompt_ids) - 4 - 7) / 2);
}

TEST_CASE_METHOD(Recurrent, "rows lie where an image's plan puts them, and later text after it") {
  const Picture picture(0);
  Question question({vlm_text_part("a"), picture.part(), vlm_text_part("\nb")});
  question.raw = true;
  question.max_slices = 1;
  question.max_tokens = 3;
  question.downsample = 16;
  ask(question);

  // "a", a marker that the plan leaves to be text, and then the one that it places.
  std::vector<Position> expected = {{0, 0, 0}, {1, 1, 1}, {2, 1, 1}};
  for (int token = 0; token <= TinyModel::kViewTokens; ++token) {
    expected.push_back({2, 2 + token / 2, 2 + token % 2});
  }
  expected.insert(expected.end(), {{2, 2, 2}, {18, 18, 18}, {19, 19, 19}, {20, 20, 20}});
  CHECK(mixer->positions == expected);

  const auto again = ask(question);
  CHECK(again.computed() == 1);
  CHECK(again.trace() == uncached(question));

  question.downsample = 4;
  const auto finer = ask(question);
  CHECK(finer.cached() == 0);
  CHECK(finer.answer.prompt.views.total == 1);
  CHECK(finer.trace() == uncached(question));
}

}  // namespace
}  // namespace vlm::test
