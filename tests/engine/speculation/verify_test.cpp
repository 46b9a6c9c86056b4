// The verify loop, with a drafter that is right and wrong at chosen places.

#include <array>
#include <functional>
#include <future>
#include <latch>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "engine/engine.h"
#include "tests/engine/placed_vision.h"
#include "tests/engine/requests.h"
#include "tests/engine/speculation/random_layers.h"

namespace vlm::test {
namespace {

using engine::Generation;

constexpr int kBlock = 5;

/// Knows whole answers, and spoils the tokens at some places in them.
class Script final : public models::Drafter {
 public:
  std::string_view name() const override { return "script"; }
  Index most_drafts() const override { return kBlock; }
  std::span<const Index> taps() const override { return kTaps; }
  std::unique_ptr<models::DraftContext> new_context(
      kernels::CacheFormat /*format*/) const override {
    return std::make_unique<Context>();
  }

  void observe(kernels::Compute& /*compute*/, std::span<const models::KeptRows> batch,
               ConstRows rows, kernels::RowMode /*mode*/) override {
    before_observing();
    Index row = 0;
    for (const auto& [context, first_position, ids] : batch) {
      auto& seen = static_cast<Context*>(context)->seen;
      if (first_position != std::ssize(seen)) fail(ErrorCode::BadModel, "rows out of order");
      for (const TokenId id : ids) seen.emplace_back(id, rows.row(row++)[rows.cols - 1]);
    }
    if (row != rows.rows) fail(ErrorCode::BadModel, "taps of rejected rows");
  }

  void draft(kernels::Compute& /*compute*/, std::span<const models::DraftRequest> batch) override {
    widest_batch = std::max(widest_batch, batch.size());
    for (const auto& [context, ids, sink] : batch) {
      check_seen(*static_cast<Context*>(context), ids);
      for (const auto& [prompt, time, answer] : answers) {
        if (std::ranges::mismatch(prompt, ids).in1 != prompt.end()) continue;
        for (std::size_t at = ids.size() - prompt.size();; ++at) {
          const TokenId known = at < answer.tokens.size() ? answer.tokens[at] : 'a';
          if (!sink->add(is_wrong(at) ? known + 1 : known, 1)) break;
        }
      }
    }
  }

  static constexpr Index kRowBytes = 1000;

  std::vector<Generation> answers;
  std::function<bool(std::size_t)> is_wrong = [](std::size_t at) { return at * at % 11 < 2; };
  std::function<void()> before_observing = [] {};
  std::size_t widest_batch = 0;

 private:
  static constexpr std::array<Index, 2> kTaps{1, -1};

  struct Context final : models::DraftContext {
    std::unique_ptr<DraftContext> fork(Index length) const override {
      auto copy = std::make_unique<Context>();
      copy->seen.assign(seen.begin(), seen.begin() + length);
      return copy;
    }
    void visit_blocks(models::BlockVisitor visit) const override {
      visit(this, std::ssize(seen) * kRowBytes);
    }

    std::vector<std::pair<TokenId, float>> seen;  ///< Each row's token, and a value of its taps.
  };

  /// The last tap is the embedding, so it shows whose row it was.
  void check_seen(const Context& context, std::span<const TokenId> ids) {
    if (context.seen.size() + 1 != ids.size()) fail(ErrorCode::BadModel, "rows were not seen");
    for (std::size_t row = 0; row < context.seen.size(); ++row) {
      if (ids[row] == TinyModel::kPlaceholder) continue;
      const float tap = embeddings_.emplace(ids[row], context.seen[row].second).first->second;
      if (context.seen[row] != std::pair(ids[row], tap)) fail(ErrorCode::BadModel, "a wrong row");
    }
  }

  std::map<TokenId, float> embeddings_;
};

/// Notes every guess of another drafter.
class Recorder final : public models::Drafter, models::DraftSink {
 public:
  explicit Recorder(std::unique_ptr<Drafter> real) : real_(std::move(real)) {}

  std::string_view name() const override { return real_->name(); }
  Index most_drafts() const override { return real_->most_drafts(); }
  std::span<const Index> taps() const override { return real_->taps(); }
  std::unique_ptr<models::DraftContext> new_context(kernels::CacheFormat format) const override {
    return real_->new_context(format);
  }
  void observe(kernels::Compute& compute, std::span<const models::KeptRows> batch, ConstRows rows,
               kernels::RowMode mode) override {
    real_->observe(compute, batch, rows, mode);
  }
  void draft(kernels::Compute& compute, std::span<const models::DraftRequest> batch) override {
    sink_ = batch.front().sink;
    const models::DraftRequest request{batch.front().context, batch.front().ids, this};
    real_->draft(compute, {&request, 1});
  }

  std::vector<float> confidences;

 private:
  bool add(TokenId token, float confidence) override {
    confidences.push_back(confidence);
    return sink_->add(token, confidence);
  }

  std::unique_ptr<Drafter> real_;
  DraftSink* sink_ = nullptr;
};

struct BlockOptions : Options {
  BlockOptions() { draft_tokens = kBlock; }
};

/// An engine around the tiny model's tower and tokenizer.
struct Rig {
  using MakeDrafter = std::function<std::unique_ptr<models::Drafter>(RandomLayers&)>;

  Rig(Mixers mixers, const Options& options, const MakeDrafter& make_drafter = {}) {
    models::Model model = models::load_model(options.model);
    layers.emplace(model.decoder);
    model.decoder = models::Decoder(layers->decoder(mixers));
    model.vision = std::make_unique<PlacedVision>(std::move(model.vision));
    if (make_drafter) model.drafter = make_drafter(*layers);
    engine.emplace(std::move(model), options);
  }

  std::optional<RandomLayers> layers;
  std::optional<engine::Engine> engine;
};

std::vector<float> trace(const Generation& generation) {
  const engine::Answer& answer = generation.answer;
  std::vector<float> values(answer.tokens.begin(), answer.tokens.end());
  for (const vlm_logprob& entry : answer.logprobs) values.push_back(entry.logprob);
  values.insert(values.end(), answer.text.begin(), answer.text.end());
  values.insert(values.end(), answer.reasoning.begin(), answer.reasoning.end());
  values.push_back(static_cast<float>(answer.finish_reason));
  return values;
}

/// The same model with no drafter and with a script.
struct Pair {
  explicit Pair(Mixers mixers, const Options& options = BlockOptions())
      : plain(mixers, options), scripted(mixers, options, [&](RandomLayers& /*layers*/) {
          auto made = std::make_unique<Script>();
          script = made.get();
          return made;
        }) {}

  /// Returns the drafted answer, which must be the plain one.
  engine::Answer check(const vlm_request& request) {
    script->answers = {plain.engine->generate(request)};
    const Generation drafted = scripted.engine->generate(request);
    CHECK(trace(drafted) == trace(script->answers.front()));
    return drafted.answer;
  }

  Script* script = nullptr;
  Rig plain, scripted;
};

struct LongQuestion : Question {
  explicit LongQuestion(const char* text = "go on") : Question(text) { max_tokens = 90; }
};

Mixers each_kind() { return GENERATE(Mixers::Dense, Mixers::Sparse, Mixers::Recurrent); }

TEST_CASE("drafts change no token and no log-probability, in any cache format") {
  BlockOptions options;
  options.cache_format =
      GENERATE(VLM_CACHE_F32, VLM_CACHE_F16, VLM_CACHE_INT8, VLM_CACHE_INT8_HADAMARD);
  Pair pair(each_kind(), options);
  const Picture picture(0);
  Question seeing(picture, "what?");
  seeing.max_tokens = 90;
  seeing.max_slices = 1;
  seeing.downsample = 16;  // Its rows, and the answer's, then do not lie at their numbers.
  for (const engine::Answer& answer : {pair.check(LongQuestion()), pair.check(seeing)}) {
    CHECK(answer.accepted > 45);
    CHECK(answer.drafted > answer.accepted + 45);
  }
}

TEST_CASE("exactly the drafts before the first wrong one are accepted") {
  Pair pair(each_kind());
  LongQuestion question;
  question.max_tokens = 1 + 4 * (kBlock + 1);
  pair.script->is_wrong = [](std::size_t /*at*/) { return false; };
  CHECK(pair.check(question).accepted == 4 * kBlock);
  pair.script->is_wrong = [](std::size_t /*at*/) { return true; };
  CHECK(pair.check(question).accepted == 0);
  pair.script->is_wrong = [](std::size_t at) { return at % 3 == 0; };
  CHECK(pair.check(question).accepted == 16);
}

TEST_CASE("a seed gives the same tokens with drafts, under penalties and a schema") {
  Pair pair(each_kind());
  LongQuestion question;
  question.temperature = 1.5F;
  question.top_p = 0.9F;
  question.seed = 7;
  question.repeat_penalty = 1.3F;
  question.frequency_penalty = 0.2F;
  question.ignore_eos = true;
  CHECK(pair.check(question).accepted > 45);
  question.ignore_eos = false;
  question.max_tokens = 2000;  // It may dawdle in white space.
  question.json_schema = R"({"type": "object", "required": ["colour", "sizes"], "properties": {
    "colour": {"enum": ["crimson", "emerald"]}, "sizes": {"const": [1, 20, 300]}},
    "additionalProperties": false})";
  const engine::Answer answer = pair.check(question);
  CHECK(answer.accepted > 15);
  CHECK(answer.finish_reason == VLM_FINISH_STOP);
}

TEST_CASE("tokens that close a reasoning at its budget are forced inside a block") {
  const TinyModel files({.chat_template = kEffortTemplate});
  Options options(files);
  options.draft_tokens = kBlock;
  Pair pair(Mixers::Recurrent, options);
  LongQuestion question;
  for (question.reasoning_budget = 3; question.reasoning_budget < 9; ++question.reasoning_budget) {
    CHECK(std::ranges::count(pair.check(question).tokens, TinyModel::kThinkClose) == 1);
  }
}

TEST_CASE("an answer can end at each place in a block, and a chat goes on from there") {
  const Mixers mixers = each_kind();
  const bool by_stop_string = GENERATE(false, true);
  const Generation whole = Rig(mixers, Options()).engine->generate(LongQuestion());
  const std::string& text = whole.answer.text;
  for (int length = 14; length <= 14 + kBlock; ++length) {
    Pair pair(mixers);
    pair.script->is_wrong = [](std::size_t /*at*/) { return false; };
    LongQuestion question;
    const std::string stop = text.substr(0, length);
    const char* stops = stop.c_str();
    if (by_stop_string) {
      question.stop = &stops;
      question.stop_count = 1;
    } else {
      question.max_tokens = length;
    }
    const Generation expected = pair.plain.engine->generate(question);
    pair.script->answers = {whole};
    const Generation drafted = pair.scripted.engine->generate(question);
    CHECK(trace(drafted) == trace(expected));
    CHECK(std::ssize(drafted.answer.tokens) == length);

    const Chat chat(question.parts, "", std::string_view(text).substr(0, 30), "more");
    CHECK(pair.check(chat).prompt.cached_rows == std::ssize(whole.prompt_ids) + length - 1);
  }
}

TEST_CASE("no draft passes the end of the context") {
  BlockOptions options;
  options.context = 40;
  Pair pair(Mixers::Dense, options);
  pair.script->is_wrong = [](std::size_t /*at*/) { return false; };
  const engine::Answer answer = pair.check(LongQuestion());
  CHECK(answer.finish_reason == VLM_FINISH_LENGTH);
  CHECK(answer.drafted == answer.accepted);
}

TEST_CASE("answers that draft in one batch equal lone plain ones") {
  BlockOptions options;
  options.draft_tokens = GENERATE(0, +kBlock);
  Pair pair(each_kind(), options);
  const std::string long_text(70, 'x');
  std::array<LongQuestion, 3> questions{LongQuestion("one"), LongQuestion("another"),
                                        LongQuestion(long_text.c_str())};
  for (const Question& question : questions) {
    pair.script->answers.push_back(pair.plain.engine->generate(question));
  }
  // The first pass waits until all have been taken in.
  std::latch accepted(questions.size());
  for (Question& question : questions) {
    question.user = &accepted;
    question.on_accepted = [](std::size_t /*tokens*/, void* user) {
      static_cast<std::latch*>(user)->count_down();
      return true;
    };
  }
  std::once_flag held;
  pair.script->before_observing = [&] { std::call_once(held, [&] { accepted.wait(); }); };
  std::array<std::future<Generation>, 3> drafted;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    drafted[i] = std::async(std::launch::async,
                            [&, i] { return pair.scripted.engine->generate(questions[i]); });
  }
  for (std::size_t i = 0; i < questions.size(); ++i) {
    CHECK(trace(drafted[i].get()) == trace(pair.script->answers[i]));
  }
  CHECK(pair.script->widest_batch > 1);
}

TEST_CASE("an answer that is cancelled among drafts leaves the engine sound") {
  Pair pair(each_kind());
  LongQuestion question;
  pair.script->answers = {pair.plain.engine->generate(question)};
  int pieces = 0;
  question.user = &pieces;
  question.on_text = [](const char* /*text*/, std::size_t /*size*/, void* user) {
    return ++*static_cast<int*>(user) < 9;
  };
  const engine::Answer answer = pair.scripted.engine->generate(question).answer;
  CHECK(answer.finish_reason == VLM_FINISH_CANCELLED);
  CHECK(answer.text == pair.script->answers.front().answer.text.substr(0, 9));
  CHECK(pair.check(LongQuestion()).accepted > 45);
}

TEST_CASE("a drafter without memory costs no answer, and its other errors are reported") {
  Pair pair(each_kind());
  int calls = 0;
  pair.script->before_observing = [&] {
    if (++calls == 5) throw std::bad_alloc();
  };
  CHECK(pair.check(LongQuestion()).accepted < 25);
  CHECK(pair.check(LongQuestion()).accepted > 45);
  pair.script->before_observing = [] { fail(ErrorCode::Io, "unreadable"); };
  CHECK_THROWS_WITH(pair.check(LongQuestion()), "unreadable");
}

TEST_CASE("a drafter's context counts in the cache's bytes") {
  Pair pair(Mixers::Dense);
  pair.script->is_wrong = [](std::size_t /*at*/) { return false; };
  const Index tokens = std::ssize(pair.check(LongQuestion()).tokens);
  const Index rows = std::ssize(pair.script->answers.front().prompt_ids) + tokens - 1;
  CHECK(pair.scripted.engine->cache().bytes() ==
        pair.plain.engine->cache().bytes() + rows * Script::kRowBytes);
}

TEST_CASE("MTP guesses the same warm and cold") {
  const Mixers mixers = each_kind();
  const Picture picture(0);
  const auto guesses = [&](const char* earlier) {
    Recorder* recorder = nullptr;
    Rig rig(mixers, BlockOptions(), [&](RandomLayers& layers) {
      auto made = std::make_unique<Recorder>(models::make_mtp(layers.mtp(mixers), 2));
      recorder = made.get();
      return made;
    });
    if (earlier != nullptr) rig.engine->generate(Question(picture, earlier));
    recorder->confidences.clear();
    const Index cached = rig.engine->generate(Question(picture, "what?")).answer.prompt.cached_rows;
    CHECK((cached > TinyModel::kViewTokens) == (earlier != nullptr));
    return recorder->confidences;
  };
  const std::vector<float> cold = guesses(nullptr);
  CHECK(cold.size() > 20);
  CHECK(guesses("what?") == cold);
  CHECK(guesses("who?") == cold);
}

}  // namespace
}  // namespace vlm::test
