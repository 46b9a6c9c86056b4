#pragma once

#include <memory>
#include <span>
#include <vector>

#include "kernels/attention/attention.h"
#include "models/drafter.h"
#include "models/dspark/compact.h"
#include "models/dspark/context.h"
#include "models/dspark/weights.h"

namespace vlm::models::dspark {

/// The drafter's transformer. It never runs over a prompt: each layer projects the keys and values
/// of earlier positions from the model's taps.
class Backbone {
 public:
  explicit Backbone(BackboneWeights weights);

  const Block& block() const { return weights_.block; }
  std::unique_ptr<Context> new_context(kernels::CacheFormat format) const;

  /// As Drafter::observe.
  void observe(kernels::Compute& compute, std::span<const KeptRows> batch, ConstRows taps,
               kernels::RowMode mode);
  /// Runs a block for each request. Returns the final state of each row that makes a draft, in
  /// order, valid until the next call.
  ConstRows run(kernels::Compute& compute, std::span<const DraftRequest> batch);

  /// Has run() read compact weights. Those that observe() reads stay as they are: a prompt would
  /// wait for their copies, and taps have outliers that magnify every error.
  void compact(kernels::Compute& compute, CompactCopies& copies);

 private:
  struct Layer {
    kernels::Linear query, key, value, output;
    Swiglu feed_forward;
  };
  /// One sequence's rows in a pass. They follow its stored positions.
  struct Share {
    Context* context;
    Index rows;
  };

  template <class Request>
  void catch_up(kernels::Compute& compute, std::span<const Request> batch);
  void store(kernels::Compute& compute, ConstRows taps, kernels::RowMode mode);
  RopeTurns prepare_turns(kernels::Compute& compute);
  void place(kernels::Compute& compute, const RopeTurns& turns, const RmsNormWeights& norm,
             Rows heads) const;
  std::span<const kernels::AttentionSpan> spans_of(Index layer, ConstRows keys, ConstRows values,
                                                   Rows queries);

  BackboneWeights weights_;
  Index head_size_;
  kernels::Linear fusion_;
  std::vector<Layer> layers_;

  std::vector<Share> shares_;  ///< Of the pass under way.
  std::vector<TokenId> ids_;
  std::vector<Position> positions_;
  std::vector<kernels::AttentionSpan> spans_;
  RowBuffer taps_, residual_, normed_, queries_, keys_, values_, hidden_, turns_;
};

}  // namespace vlm::models::dspark
