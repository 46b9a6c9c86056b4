#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "base/function_ref.h"
#include "engine/cache.h"
#include "engine/job.h"
#include "engine/sampling/distribution.h"
#include "engine/speculation/speculator.h"
#include "kernels/compute.h"
#include "models/model.h"

namespace vlm::engine {

/// Runs every order on one thread of its own, which alone uses the decoder, the tower and
/// `compute`. Up to `max_batch` jobs run together, and join and leave between steps.
///
/// A step encodes an image, or is one pass through the decoder. A pass of few rows costs about the
/// same for one job as for several, so images and long prompts go first, in order of arrival, and
/// their answers are then decoded together.
class Scheduler {
 public:
  /// `fixed_drafts` is as for DraftPolicy.
  Scheduler(models::Model& model, kernels::Compute& compute, Cache& cache,
            kernels::CacheFormat format, Index max_batch, Index fixed_drafts);
  /// Every order must have ended or been abandoned.
  ~Scheduler();

  /// Has the tower packed while the caller decodes its images.
  void expect_images();
  /// Callers with images count themselves here. Packing is given up when none is left.
  std::atomic<Index>& tower_users() { return tower_users_; }
  void submit(Order order);
  /// How many jobs are in the batch.
  Index running() const { return running_count_; }

 private:
  void run() noexcept;
  bool wait_for_work();
  void prepare_vision();
  void step();
  void share_many_rows(Job& first);
  void share_few_rows();
  void run_pass(std::span<const Share> shares, kernels::RowMode mode);
  void finish_pass(std::span<const Share> shares, kernels::RowMode mode, Rows logits,
                   Clock::duration time);
  void retry_without_cache(FunctionRef<void()> work);

  models::Model& model_;
  kernels::Compute& compute_;
  Cache& cache_;
  const kernels::CacheFormat format_;
  const Index max_batch_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Job> waiting_;
  std::atomic<bool> expects_images_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<Index> tower_users_ = 0;
  std::atomic<Index> running_count_ = 0;

  // Only the scheduler's thread uses these.
  std::list<Job> running_;
  std::vector<Share> shares_;
  std::vector<models::Span> spans_;
  Distribution distribution_;
  std::optional<Speculator> speculator_;  ///< If the model has a drafter.
  bool answers_are_due_ = false;

  std::thread thread_;
};

}  // namespace vlm::engine
