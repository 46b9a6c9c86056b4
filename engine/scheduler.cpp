#include "engine/scheduler.h"

#include <algorithm>
#include <exception>
#include <new>
#include <utility>

namespace vlm::engine {
namespace {

using kernels::RowMode;

/// An error in `work` ends that job and no other.
void work_for(Job& job, FunctionRef<void()> work) noexcept {
  try {
    work();
  } catch (...) {
    job.fail(std::current_exception());
  }
}

/// An error in `work` ends all of them. Returns false if there was one.
bool work_for_all(std::span<const Share> shares, FunctionRef<void()> work) noexcept {
  try {
    work();
    return true;
  } catch (...) {
    for (const Share& share : shares) share.job->fail(std::current_exception());
    return false;
  }
}

bool all_over(std::span<const Share> shares) {
  return std::ranges::all_of(shares, [](const Share& share) { return share.job->over(); });
}

bool is_ready(const Job& job, RowMode mode) {
  return !job.over() && !job.needs_encoding() && job.mode() == mode;
}

}  // namespace

Scheduler::Scheduler(models::Model& model, kernels::Compute& compute, Cache& cache,
                     kernels::CacheFormat format, Index max_batch, Index fixed_drafts)
    : model_(model),
      compute_(compute),
      cache_(cache),
      format_(format),
      max_batch_(max_batch),
      distribution_(model.decoder.vocabulary()) {
  shares_.reserve(max_batch);
  spans_.reserve(max_batch);
  if (model.drafter) speculator_.emplace(model, compute, max_batch, fixed_drafts);
  thread_ = std::thread([this] { run(); });
}

Scheduler::~Scheduler() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Scheduler::expect_images() {
  const std::scoped_lock lock(mutex_);
  expects_images_ = true;
  wake_.notify_one();
}

void Scheduler::submit(Order order) {
  models::Sequence sequence = model_.decoder.new_sequence(format_);
  if (model_.drafter) sequence.set_draft_context(model_.drafter->new_context(format_));
  std::list<Job> job;
  job.emplace_back(std::move(order), std::move(sequence), model_.decoder.width(), cache_);
  const std::scoped_lock lock(mutex_);
  waiting_.splice(waiting_.end(), job);
  wake_.notify_one();
}

void Scheduler::run() noexcept {
  while (wait_for_work()) {
    if (expects_images_.exchange(false)) {
      prepare_vision();
    } else {
      step();
    }
    running_.remove_if([](Job& job) {
      if (!job.over()) return false;
      if (!job.ended()) job.store_prefix();  // A chat goes on from an answer that was cancelled.
      return true;
    });
    running_count_ = std::ssize(running_);
  }
}

/// Admits what fits in the batch, or sleeps until something comes. Returns false to stop.
bool Scheduler::wait_for_work() {
  std::unique_lock lock(mutex_);
  wake_.wait(
      lock, [&] { return stopping_ || expects_images_ || !waiting_.empty() || !running_.empty(); });
  waiting_.remove_if([](const Job& job) { return job.over(); });
  while (!waiting_.empty() && std::ssize(running_) < max_batch_) {
    running_.splice(running_.end(), waiting_, waiting_.begin());
  }
  running_count_ = std::ssize(running_);
  return !stopping_;
}

void Scheduler::prepare_vision() {
  const Clock::time_point start = Clock::now();
  try {
    compute_.run([&] { model_.vision->prepare(compute_); }, [&] { return tower_users_ == 0; });
  } catch (...) {  // NOLINT(bugprone-empty-catch): encoding tries again, with a job to report to.
  }
  const std::scoped_lock lock(mutex_);
  for (Job& job : running_) job.count_packing(start);
  for (Job& job : waiting_) job.count_packing(start);
}

void Scheduler::step() {
  Job* heavy = nullptr;  // The first job whose next work is an image or many rows.
  bool few_rows_first = answers_are_due_;
  for (Job& job : running_) {
    if (job.in_prompt()) work_for(job, [&] { job.reuse_cache(); });
    if (is_ready(job, RowMode::Few)) {
      few_rows_first = few_rows_first || job.in_prompt();
    } else if (heavy == nullptr && !job.over()) {
      heavy = &job;
    }
  }

  if (heavy == nullptr || few_rows_first) {
    share_few_rows();
    const auto propose = [&] { speculator_->propose(shares_, [&] { return all_over(shares_); }); };
    if (!speculator_ || work_for_all(shares_, propose)) run_pass(shares_, RowMode::Few);
    answers_are_due_ = false;
  } else if (heavy->needs_encoding()) {
    work_for(*heavy,
             [&] { retry_without_cache([&] { heavy->encode(*model_.vision, compute_); }); });
  } else {
    share_many_rows(*heavy);
    run_pass(shares_, RowMode::Many);
    answers_are_due_ = true;  // So that a stream of prompts cannot starve them.
  }
}

/// Such a pass has a large fixed cost, so `first` takes as few as it can, all of a size, and other
/// jobs fill the room that is left.
void Scheduler::share_many_rows(Job& first) {
  const Index most_rows = model_.decoder.most_rows();
  const Index ready = first.ready_rows();
  shares_.assign({{&first, ceil_div(ready, ceil_div(ready, most_rows))}});
  Index room = most_rows - shares_.front().rows;
  for (Job& job : running_) {
    if (&job == &first || !is_ready(job, RowMode::Many) || job.ready_rows() > room) continue;
    const auto has_same_rows = [&](const Share& share) {
      return shared_rows(share.job->transcript(), job.transcript()) - job.position() >=
             kernels::kManyRows;
    };
    if (std::ranges::any_of(shares_, has_same_rows)) continue;  // The cache will have them soon.
    shares_.push_back({&job, job.ready_rows()});
    room -= job.ready_rows();
  }
}

void Scheduler::share_few_rows() {
  shares_.clear();
  for (Job& job : running_) {
    if (is_ready(job, RowMode::Few)) shares_.push_back({&job, 1});
  }
  Index room = models::Decoder::kMostRows - std::ssize(shares_);
  for (Share& share : shares_) {
    const Index more = std::min(share.job->ready_rows() - 1, room);
    share.rows += more;
    room -= more;
  }
}

void Scheduler::run_pass(std::span<const Share> shares, RowMode mode) {
  if (shares.empty()) return;
  const auto unwanted = [&] { return all_over(shares); };
  // A pass of many rows may take minutes. Its last layer is reported with its result.
  const auto report_layer = [&](Index done, Index layers) {
    if (mode == RowMode::Few || done == layers) return;
    for (const Share& share : shares) share.job->report_rows(share.rows * done / layers);
  };
  spans_.clear();
  for (const Share& share : shares) spans_.push_back(share.job->span(share.rows));

  const Clock::time_point start = Clock::now();
  Rows logits;
  try {
    retry_without_cache([&] {
      compute_.run([&] { logits = model_.decoder.forward(compute_, spans_, mode, report_layer); },
                   unwanted);
    });
  } catch (...) {
    if (unwanted()) return;
    if (shares.size() == 1) {
      shares.front().job->fail(std::current_exception());
    } else {
      // The sequences are as they were, so each can try alone.
      for (const Share& share : shares) run_pass({&share, 1}, mode);
    }
    return;
  }
  finish_pass(shares, mode, logits, Clock::now() - start);
}

void Scheduler::finish_pass(std::span<const Share> shares, RowMode mode, Rows logits,
                            Clock::duration time) {
  Index first = 0;
  for (std::size_t i = 0; i < shares.size(); ++i) {
    const Rows own = logits.slice_rows(first, spans_[i].logit_rows);
    work_for(*shares[i].job, [&] { shares[i].job->write(own, time, distribution_); });
    first += own.rows;
  }
  if (speculator_) {
    work_for_all(shares, [&] {
      speculator_->keep(shares, spans_, mode, time, [&] { return all_over(shares); });
    });
  }
  for (const Share& share : shares) share.job->settle();
}

void Scheduler::retry_without_cache(FunctionRef<void()> work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    if (cache_.bytes() == 0) throw;
    cache_.clear();
    work();
  }
}

}  // namespace vlm::engine
