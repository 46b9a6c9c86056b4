#pragma once

#include <span>
#include <vector>

#include "kernels/attention/pages.h"
#include "models/layers/tower.h"
#include "models/layers/weights.h"

namespace vlm::models {

struct VitBlockWeights {
  LayerNormWeights attention_norm;
  LinearWeights query, key, value, output;
  LayerNormWeights mlp_norm;
  LinearWeights widen, narrow;
};

/// The blocks of a plain vision transformer: attention over a whole view and then an MLP, each
/// after a LayerNorm.
class VitBlocks {
 public:
  struct Scratch {
    RowBuffer normed, wide;
  };

  /// Packs the weights, of at least one block.
  VitBlocks(kernels::Compute& compute, std::span<const VitBlockWeights> weights, Index heads,
            kernels::Activation activation);

  Index size() const { return std::ssize(blocks_); }

  /// Runs the blocks from `first` up to `end`, in place. `turns`, if set, turn queries and keys.
  void forward(kernels::Compute& compute, Scratch& scratch, Rows x, Index first, Index end,
               const PatchTurns* turns = nullptr);

 private:
  struct Block {
    LayerNormWeights attention_norm;
    kernels::Linear query, key, value, output;
    LayerNormWeights mlp_norm;
    kernels::Linear widen, narrow;
  };

  void add_attention(kernels::Compute& compute, Scratch& scratch, Index index,
                     const PatchTurns* turns, Rows x);
  void add_mlp(kernels::Compute& compute, Scratch& scratch, const Block& block, Rows x) const;

  Index head_size_;
  kernels::Activation activation_;
  kernels::KeyValuePages early_pages_, late_pages_;
  std::vector<Block> blocks_;
};

}  // namespace vlm::models
