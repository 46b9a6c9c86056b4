#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "models/dspark/backbone.h"
#include "models/dspark/chain.h"
#include "models/dspark/dspark.h"

namespace vlm::models::dspark {

/// What load() returns.
class BlockDrafter final : public Drafter {
 public:
  /// `weights` may point into `checkpoint`.
  BlockDrafter(loaders::Checkpoint checkpoint, Weights weights);

  std::string_view name() const override { return "dspark"; }
  Index most_drafts() const override { return backbone_.block().drafts(); }
  std::span<const Index> taps() const override { return taps_; }

  std::unique_ptr<DraftContext> new_context(kernels::CacheFormat format) const override {
    return backbone_.new_context(format);
  }
  void observe(kernels::Compute& compute, std::span<const KeptRows> batch, ConstRows taps,
               kernels::RowMode mode) override {
    backbone_.observe(compute, batch, taps, mode);
  }
  void draft(kernels::Compute& compute, std::span<const DraftRequest> batch) override;

  const Chain& chain() const { return chain_; }

 private:
  loaders::Checkpoint checkpoint_;
  std::vector<Index> taps_;
  CompactCopies copies_;
  bool compacted_ = false;
  Backbone backbone_;
  Chain chain_;
};

}  // namespace vlm::models::dspark
