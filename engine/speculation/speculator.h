#pragma once

#include <span>
#include <vector>

#include "engine/clock.h"
#include "engine/job.h"
#include "engine/speculation/draft_policy.h"
#include "kernels/compute.h"
#include "models/model.h"

namespace vlm::engine {

/// A job's part of a pass.
struct Share {
  Job* job;
  Index rows;  ///< Without its draft's.
};

/// The scheduler's work before and after a pass, for a model that has a drafter. A drafter that
/// runs out of memory costs only speed. Its other errors are thrown.
class Speculator {
 public:
  /// `fixed_drafts` is as for DraftPolicy.
  Speculator(models::Model& model, kernels::Compute& compute, Index max_batch, Index fixed_drafts);

  /// Fills the drafts of the jobs that are answering.
  void propose(std::span<const Share> shares, FunctionRef<bool()> cancelled);

  /// Follows a pass of `spans` that took `time`, once its jobs have chosen their tokens. Commits
  /// the rows that they kept, and shows those to the drafter.
  void keep(std::span<const Share> shares, std::span<const models::Span> spans,
            kernels::RowMode mode, Clock::duration time, FunctionRef<bool()> cancelled);

 private:
  void commit(std::span<const models::Span> spans);
  void observe(std::span<const Share> shares, kernels::RowMode mode, FunctionRef<bool()> cancelled);
  bool run_drafter(FunctionRef<void()> work, FunctionRef<bool()> cancelled);

  models::Decoder& decoder_;
  models::Drafter& drafter_;
  kernels::Compute& compute_;
  DraftPolicy policy_;
  std::size_t last_jobs_ = 0;

  // Kept between passes only for their memory.
  std::vector<models::DraftRequest> requests_;
  std::vector<Draft*> drafts_;
  std::vector<Index> kept_;
  std::vector<models::KeptRows> seen_;
};

}  // namespace vlm::engine
