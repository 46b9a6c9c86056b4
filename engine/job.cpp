#include "engine/job.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace vlm::engine {

Job::Job(Order order, models::Sequence sequence, Index width, Cache& cache)
    : order_(std::move(order)), sequence_(std::move(sequence)), width_(width), cache_(cache) {
  order_.transcript.ids.reserve(transcript().length() +
                                std::min(order_.most_tokens, kReservedTokens));
  if (!order_.images.empty()) row_embeddings_.resize(transcript().length());
  for (const JobImage& image : order_.images) {
    if (image.embeddings) place_embeddings(image);
  }
}

void Job::reuse_cache() {
  if (std::optional<models::Sequence> known = cache_.find_prefix(transcript(), position())) {
    progress_.cached_rows += known->length() - position();
    sequence_ = std::move(*known);
  }
  for (JobImage& image : order_.images) {
    if (image.views.empty()) continue;
    image.embeddings = cache_.find_image(image.key);
    if (image.embeddings) place_embeddings(image);
    if (image.embeddings || image.rows.back() < position()) drop_views(image);
  }
  if (progress_.views.total > 0) progress_.views.done = progress_.views.total - views_left();
}

void Job::count_packing(Clock::time_point start) {
  if (needs_encoding()) progress_.encode_time += Clock::now() - std::max(start, submitted_at_);
}

void Job::encode(models::Vision& vision, kernels::Compute& compute) {
  JobImage& image = *std::ranges::find_if(
      order_.images, [](const JobImage& candidate) { return !candidate.views.empty(); });
  if (progress_.views.total == 0) progress_.views.total = views_left();
  order_.channel->report(progress_);

  auto values = std::make_shared<Buffer<float>>(std::ssize(image.rows) * width_);
  PromptProgress progress = progress_;  // An attempt that fails counts for nothing.
  float* next = values->data();
  for (std::size_t view = 0; view < image.views.size(); ++view) {
    const Clock::time_point start = Clock::now();
    const Rows tokens{next, image.plan.views[view].tokens, width_};
    compute.run([&] { vision.encode(compute, image.views[view], tokens); }, [&] { return over(); });
    next = tokens.row(tokens.rows);
    if (!std::all_of(tokens.data, next, [](float value) { return std::isfinite(value); })) {
      vlm::fail(ErrorCode::Numerical,
                "an image's embeddings are not finite: the vision weights may be damaged, so fetch "
                "them again");
    }
    progress.encode_time += Clock::now() - start;
    ++progress.views.done;
    order_.channel->report(progress);
  }
  progress_ = progress;
  image.embeddings = std::move(values);
  place_embeddings(image);
  drop_views(image);
  cache_.store_image(image.key, image.embeddings);
}

Index Job::ready_rows() const {
  Index end = position();
  while (end < transcript().length() && transcript().mode(end) == mode()) ++end;
  return end - position();
}

models::Span Job::span(Index rows) {
  models::Span span{.sequence = &sequence_,
                    .ids = std::span(transcript().ids).subspan(position(), rows),
                    .logit_rows = position() + rows == transcript().length() ? 1 : 0};
  if (in_prompt()) {
    if (!row_embeddings_.empty()) {
      span.embeddings = std::span(row_embeddings_).subspan(position(), rows);
    }
    progress_.rows = {position(), transcript().prompt_length()};
    order_.channel->report(progress_);
  }
  return span;
}

void Job::advance(Rows logits, Clock::duration time, Distribution& scratch) {
  const bool ran_prompt = position() <= transcript().prompt_length();
  if (ran_prompt) {
    progress_.rows.done = position();
    progress_.prefill_time += time;
    order_.channel->report(progress_);
  }
  if (logits.rows > 0) {
    append(order_.sampler.choose({logits.data, static_cast<std::size_t>(logits.cols)}, scratch));
  }
  if (ran_prompt && !ended_) store_prefix();
}

void Job::fail(std::exception_ptr error) noexcept {
  ended_ = true;
  order_.channel->fail(std::move(error));
}

Index Job::views_left() const {
  Index views = 0;
  for (const JobImage& image : order_.images) views += std::ssize(image.views);
  return views;
}

void Job::place_embeddings(const JobImage& image) {
  const float* values = image.embeddings->data();
  for (const Index row : image.rows) row_embeddings_[row] = std::exchange(values, values + width_);
}

void Job::drop_views(JobImage& image) {
  image.views.clear();
  if (views_left() == 0) order_.pixel_permit.reset();
}

void Job::append(const Sampler::Choice& choice) {
  order_.transcript.ids.push_back(choice.token);
  const bool is_end = std::ranges::count(order_.end_tokens, choice.token) > 0;
  const bool is_full = transcript().length() - transcript().prompt_length() == order_.most_tokens;

  piece_.clear();
  if (!is_end) piece_ += order_.output.push(choice.token);
  if (is_end || is_full) piece_ += order_.output.flush();
  order_.channel->add_token(choice.token, piece_, choice.logprobs);

  const bool stopped = is_end || order_.output.stopped();
  if (!stopped && !is_full) return;
  ended_ = true;
  store_prefix();  // First, so that the caller finds the cache settled.
  order_.channel->finish(stopped ? VLM_FINISH_STOP : VLM_FINISH_LENGTH);
}

}  // namespace vlm::engine
