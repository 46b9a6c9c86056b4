#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "base/matrix.h"
#include "kernels/compute.h"
#include "models/layers/sequence.h"

namespace vlm::models {

/// Rows that the decoder has run and kept, of one sequence.
struct KeptRows {
  DraftContext* context = nullptr;
  Index first_position = 0;  ///< The context has seen every row before it, and no other.
  std::span<const TokenId> ids;
};

/// Takes one sequence's drafts, in order.
class DraftSink {
 public:
  virtual ~DraftSink() = default;
  /// `confidence`, from 0 to 1, estimates the chance that the token is accepted if all before it
  /// were. It need not be calibrated, and may be constant. Returns whether another is wanted.
  virtual bool add(TokenId token, float confidence) = 0;
  /// Shown the logits of each token before it is added, if it has any. A broken drafter is only
  /// slower, so these are what to compare with a reference.
  virtual void show(std::span<const float> /*logits*/) {}
};

struct DraftRequest {
  DraftContext* context = nullptr;
  /// The prompt and the answer so far. The context has seen all but the last, the anchor, and the
  /// first draft is a guess at what follows that.
  std::span<const TokenId> ids;
  DraftSink* sink = nullptr;
};

/// Guesses an answer's next tokens, for the decoder to check in one pass. A wrong guess costs time
/// and never changes the answer. One thread uses it: within Compute::run, unless it taps nothing.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// A literal, such as "dspark".
  virtual std::string_view name() const = 0;
  /// The most drafts that it makes for one request.
  virtual Index most_drafts() const = 0;
  /// The hidden states that it reads, as Decoder::tap takes them.
  virtual std::span<const Index> taps() const = 0;

  virtual std::unique_ptr<DraftContext> new_context(kernels::CacheFormat format) const = 0;

  /// Is shown every kept row once and in order, those of prompts and images included. `taps` has a
  /// row for each, end to end. If this throws, the contexts are not used again.
  virtual void observe(kernels::Compute& compute, std::span<const KeptRows> batch, ConstRows taps,
                       kernels::RowMode mode) = 0;

  /// Gives each request's sink its likeliest tokens until that wants no more, or there are none.
  /// It may be skipped in any round, and may throw, so it changes nothing that a context has seen.
  virtual void draft(kernels::Compute& compute, std::span<const DraftRequest> batch) = 0;
};

}  // namespace vlm::models
