#include "engine/speculation/speculator.h"

#include <algorithm>
#include <new>

#include "base/error.h"

namespace vlm::engine {

Speculator::Speculator(models::Model& model, kernels::Compute& compute, Index max_batch,
                       Index fixed_drafts)
    : decoder_(model.decoder), drafter_(*model.drafter), compute_(compute), policy_(fixed_drafts) {
  decoder_.tap(drafter_.taps());
  requests_.reserve(max_batch);
  drafts_.reserve(max_batch);
  kept_.reserve(max_batch);
  seen_.reserve(max_batch);
}

void Speculator::propose(std::span<const Share> shares, FunctionRef<bool()> cancelled) {
  Index rows = 0;
  for (const Share& share : shares) rows += share.rows;
  const auto has_room = [](const Share& share) { return share.job->draft_room() > 0; };
  if (std::ranges::none_of(shares, has_room) || !policy_.start_round(rows)) return;

  const Index vocabulary = std::min(decoder_.vocabulary(), decoder_.embeddings().rows);
  requests_.clear();
  drafts_.clear();
  for (const Share& share : shares) {
    if (!has_room(share)) continue;
    Job& job = *share.job;
    job.draft().open(job.transcript().ids.back(), policy_.terms(job.draft_room(), vocabulary));
    requests_.push_back({job.draft_context(), job.transcript().ids, &job.draft()});
    drafts_.push_back(&job.draft());
  }
  const Clock::time_point start = Clock::now();
  run_drafter([&] { drafter_.draft(compute_, requests_); }, cancelled);
  policy_.choose(drafts_, seconds(Clock::now() - start));
}

void Speculator::keep(std::span<const Share> shares, std::span<const models::Span> spans,
                      kernels::RowMode mode, Clock::duration time, FunctionRef<bool()> cancelled) {
  kept_.clear();
  seen_.clear();
  bool only_answers = true;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const Job& job = *shares[i].job;
    const models::Span& span = spans[i];
    const Index kept = span.tentative ? 1 + job.accepted() : std::ssize(span.ids);
    const Index first = job.position() - (span.tentative ? 0 : kept);
    kept_.push_back(kept);
    seen_.push_back(
        {job.draft_context(), first, std::span(job.transcript().ids).subspan(first, kept)});
    only_answers = only_answers && first >= job.transcript().prompt_length();
  }

  const Clock::time_point start = Clock::now();
  commit(spans);
  PassCosts& costs = policy_.costs();
  if (!only_answers || shares.size() != last_jobs_) costs.interrupt();
  if (only_answers) costs.record(rows_of(spans).size(), seconds(time + (Clock::now() - start)));
  last_jobs_ = shares.size();

  // Few rows are soon seen, and a chat goes on from an answer that was cancelled.
  observe(shares, mode, [&] { return mode == kernels::RowMode::Many && cancelled(); });
}

void Speculator::commit(std::span<const models::Span> spans) {
  const auto work = [&] { decoder_.commit(compute_, spans, kept_); };
  if (decoder_.is_recurrent() && std::ranges::any_of(spans, &models::Span::tentative)) {
    compute_.run(work);
  } else {
    work();
  }
}

/// Takes together each run of jobs that have not lost their contexts.
void Speculator::observe(std::span<const Share> shares, kernels::RowMode mode,
                         FunctionRef<bool()> cancelled) {
  Index row = 0;
  for (std::size_t first = 0, end = 0; first < seen_.size(); first = end) {
    const bool has_context = seen_[first].context != nullptr;
    Index rows = 0;
    while (end < seen_.size() && (seen_[end].context != nullptr) == has_context)
      rows += kept_[end++];
    const auto work = [&] {
      drafter_.observe(compute_, std::span(seen_).subspan(first, end - first),
                       decoder_.taps().slice_rows(row, rows), mode);
    };
    if (has_context && !run_drafter(work, cancelled)) {
      for (const Share& share : shares.subspan(first, end - first)) share.job->lose_draft_context();
    }
    row += rows;
  }
}

/// Returns false if the work was cancelled or ran out of memory.
bool Speculator::run_drafter(FunctionRef<void()> work, FunctionRef<bool()> cancelled) {
  try {
    if (drafter_.taps().empty()) {
      work();
    } else {
      compute_.run(work, cancelled);
    }
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Cancelled) throw;
    return false;
  }
}

}  // namespace vlm::engine
