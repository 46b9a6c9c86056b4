#include "engine/job.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/error.h"
#include "engine/positions.h"

namespace vlm::engine {
namespace {

/// A snapshot splits a pass, which is not worth it to save fewer rows than this.
constexpr Index kLeastBranchRows = 2 * kernels::kManyRows;

}  // namespace

Job::Job(Order order, models::Sequence sequence, Index width, Cache& cache)
    : order_(std::move(order)), sequence_(std::move(sequence)), width_(width), cache_(cache) {
  const Index rows = transcript().length() + std::min(order_.writer.tokens_left(), kReservedTokens);
  order_.transcript.ids.reserve(rows);
  if (!order_.positions.empty()) order_.positions.reserve(rows + Draft::kMostTokens);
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
  if (sequence_.is_recurrent()) snapshot_branch();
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
  const auto snapshot = order_.snapshots.upper_bound(position());
  const Index limit = snapshot == order_.snapshots.end() ? transcript().length() : *snapshot;
  Index end = position();
  while (end < limit && transcript().mode(end) == mode()) ++end;
  return end - position();
}

Index Job::draft_room() const {
  return in_prompt() || draft_context() == nullptr ? 0 : order_.writer.tokens_left() - 1;
}

void Job::lose_draft_context() {
  sequence_.set_draft_context(nullptr);
  lost_draft_context_ = true;
}

models::Span Job::span(Index rows) {
  models::Span span{.sequence = &sequence_,
                    .ids = std::span(transcript().ids).subspan(position(), rows),
                    .logit_rows = position() + rows == transcript().length() ? 1 : 0};
  if (draft_.checked() > 0) {
    span.ids = draft_.rows();
    span.logit_rows = std::ssize(span.ids);
    span.tentative = true;
  }
  if (!order_.positions.empty()) {
    span.positions = std::span(order_.positions).subspan(position(), span.ids.size());
  }
  pass_has_prompt_ = in_prompt();
  if (in_prompt()) {
    if (!row_embeddings_.empty()) {
      span.embeddings = std::span(row_embeddings_).subspan(position(), rows);
    }
    report_rows(0);
  }
  return span;
}

void Job::report_rows(Index rows) {
  // A pass that is tried again does not take back what was reported.
  progress_.rows = {std::max(progress_.rows.done, position() + rows), transcript().prompt_length()};
  order_.channel->report(progress_);
}

void Job::write(Rows logits, Clock::duration time, Distribution& scratch) {
  accepted_ = 0;
  if (pass_has_prompt_) {
    progress_.prefill_time += time;
    report_rows(0);
  }
  if (logits.rows == 0) return;
  Writer& writer = order_.writer;
  for (;; ++accepted_) {
    const TokenId token =
        writer.write({logits.row(accepted_), logits.row(accepted_ + 1)}, scratch, *order_.channel);
    order_.transcript.ids.push_back(token);
    if (!draft_.confirm(accepted_, token) || writer.finish_reason()) break;
  }
  if (draft_.checked() > 0) order_.channel->count_drafts(draft_.checked(), accepted_);
  draft_.clear();

  std::vector<models::Position>& positions = order_.positions;
  while (!positions.empty() && std::ssize(positions) < transcript().length() + Draft::kMostTokens) {
    positions.push_back(next_position(positions.back()));
  }
}

void Job::settle() noexcept {
  if (ended_) return;
  if (const std::optional<vlm_finish_reason> reason = order_.writer.finish_reason()) {
    ended_ = true;
    store_prefix();  // First, so that the caller finds the cache settled.
    order_.channel->finish(*reason);
  } else if (pass_has_prompt_ &&
             (!sequence_.is_recurrent() || order_.snapshots.contains(position()))) {
    store_prefix();
  }
}

void Job::store_prefix() noexcept {
  if (!lost_draft_context_) cache_.store_prefix(transcript(), sequence_);
}

void Job::fail(std::exception_ptr error) noexcept {
  ended_ = true;
  order_.channel->fail(std::move(error));
}

/// Where this prompt parts from an earlier one, as after a long system prompt or a document, a
/// third is likely to part too.
void Job::snapshot_branch() {
  const Index branch = cache_.longest_match(transcript());
  const auto later = order_.snapshots.upper_bound(branch);
  const Index earlier = later == order_.snapshots.begin() ? 0 : *std::prev(later);
  if (branch - std::max(earlier, position()) >= kLeastBranchRows) order_.snapshots.insert(branch);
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

}  // namespace vlm::engine
