// What happens while the tower is busy, with a tower that the test can hold up.

#include <atomic>
#include <deque>
#include <future>
#include <memory>
#include <thread>

#include "base/cancellation.h"
#include "engine/engine.h"
#include "tests/engine/requests.h"

namespace vlm::test {
namespace {

class HeldVision : public models::Vision {
 public:
  explicit HeldVision(std::unique_ptr<Vision> real) : real_(std::move(real)) {}

  std::string_view placeholder() const override { return real_->placeholder(); }
  models::ImagePlan plan(Index width, Index height, const models::ImageOptions& options,
                         Index image_index) const override {
    return real_->plan(width, height, options, image_index);
  }
  std::vector<loaders::Image> cut(const loaders::Image& image,
                                  const models::ImagePlan& plan) const override {
    ++images_cut;
    while (cutting_is_held) throw_if_cancelled();
    return real_->cut(image, plan);
  }
  void prepare(kernels::Compute& compute) override {
    ++packings_begun;
    hold(compute, packing_is_held);
    real_->prepare(compute);
  }
  void encode(kernels::Compute& compute, const loaders::Image& view, Rows tokens) override {
    ++views_begun;
    hold(compute, held);
    real_->encode(compute, view, tokens);
  }

  std::atomic<bool> held = true;
  std::atomic<bool> cutting_is_held = false;
  std::atomic<bool> packing_is_held = false;
  std::atomic<int> packings_begun = 0;
  std::atomic<int> views_begun = 0;
  mutable std::atomic<int> images_cut = 0;

 private:
  static void hold(kernels::Compute& compute, const std::atomic<bool>& is_held) {
    while (is_held) compute.parallel_for("held", 2, [](Index, int) { std::this_thread::yield(); });
  }

  std::unique_ptr<Vision> real_;
};

struct HeldEngine {
  HeldEngine() {
    models::Model model = models::load_model(TinyModel::shared().path().string());
    auto wrapped = std::make_unique<HeldVision>(std::move(model.vision));
    vision = wrapped.get();
    model.vision = std::move(wrapped);
    engine.emplace(std::move(model), Options());
  }

  std::future<engine::Answer> ask(const Question& question) {
    return std::async(std::launch::async, [&] { return engine->generate(question).answer; });
  }

  static void await(const std::atomic<int>& counter, int value) {
    while (counter < value) std::this_thread::yield();
  }

  HeldVision* vision = nullptr;
  std::optional<engine::Engine> engine;
};

TEST_CASE_METHOD(HeldEngine, "cancelling interrupts each step for an image, and work goes on") {
  const int step = GENERATE(0, 1, 2);
  vision->cutting_is_held = step == 0;
  vision->packing_is_held = step == 1;
  const Picture picture(0);
  Question stuck(picture, "what?");
  Cancel cancel;
  stuck.cancel = cancel.get();
  auto stuck_answer = ask(stuck);
  await(*std::array{&vision->images_cut, &vision->packings_begun, &vision->views_begun}[step], 1);
  const Question next("go on");
  auto next_answer = ask(next);

  cancel.set();
  CHECK(stuck_answer.get().finish_reason == VLM_FINISH_CANCELLED);
  CHECK(next_answer.get().text == Engine(Options()).generate(next).text());

  cancel.reset();
  vision->cutting_is_held = vision->packing_is_held = vision->held = false;
  CHECK(ask(stuck).get().text == Engine(Options()).generate(stuck).text());
}

TEST_CASE_METHOD(HeldEngine, "queued requests hold no pixels, and can be cancelled") {
  constexpr int kRequests = 10;
  std::atomic<int> arrived = 0;
  std::deque<Picture> pictures;
  std::deque<Question> questions;
  std::vector<std::future<engine::Answer>> answers;
  Cancel cancel;
  for (int i = 0; i < kRequests; ++i) {
    Question& question = questions.emplace_back(pictures.emplace_back(i), "what?");
    if (i > 0) question.cancel = cancel.get();
    question.user = &arrived;
    question.on_progress = [](vlm_phase phase, std::int64_t done, std::int64_t, void* user) {
      if (phase == VLM_PHASE_IMAGE_DECODE && done == 0) ++*static_cast<std::atomic<int>*>(user);
      return true;
    };
    answers.push_back(ask(question));
    await(vision->views_begun, 1);
    await(arrived, i + 1);
  }
  await(vision->images_cut, 2);
  CHECK(engine->request_counts().running == 1);
  CHECK(engine->request_counts().waiting == kRequests - 1);

  cancel.set();
  for (int i = 1; i < kRequests; ++i) CHECK(answers[i].get().finish_reason == VLM_FINISH_CANCELLED);
  CHECK(vision->images_cut == 2);
  vision->held = false;
  CHECK(answers[0].get().finish_reason == VLM_FINISH_LENGTH);
  CHECK(engine->request_counts().running + engine->request_counts().waiting == 0);
  CHECK(vision->views_begun == 5);
}

TEST_CASE_METHOD(HeldEngine, "concurrent questions about a picture encode and prefill it once") {
  const Picture picture(0);
  const Question first(picture, "what?");
  const Question second(picture, "where?");
  auto first_answer = ask(first);
  await(vision->views_begun, 1);
  auto second_answer = ask(second);
  await(vision->images_cut, 2);
  vision->held = false;

  CHECK(first_answer.get().prompt.cached_rows == 0);
  const engine::Answer answer = second_answer.get();
  CHECK(answer.prompt.cached_rows > 5 * TinyModel::kViewTokens);
  CHECK(answer.text == Engine(Options()).generate(second).text());
  CHECK(vision->views_begun == 5);
}

}  // namespace
}  // namespace vlm::test
