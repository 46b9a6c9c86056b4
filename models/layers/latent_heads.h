#pragma once

#include <vector>

#include "base/memory.h"
#include "kernels/matmul/matmul.h"
#include "models/layers/latent_attention.h"

namespace vlm::models {

/// The matrices that would make each head's keys and values from the latent. They are applied to
/// queries and results instead, so that attention needs only the latent.
class LatentHeads {
 public:
  LatentHeads(const LatentAttentionWeights& weights, Index key_size);

  /// Rows hold their heads side by side. Only the first values of each are read and written.
  void absorb_queries(const Pass& pass, ConstRows queries, Rows absorbed);
  void expand_results(const Pass& pass, ConstRows results, Rows values) const;

 private:
  void transpose_keys(kernels::Compute& compute);

  std::vector<kernels::WeightMatrix> stored_keys_;  ///< If they need transposing, at first use.
  Buffer<std::byte> transposed_;
  std::vector<kernels::Linear> keys_, values_;
};

}  // namespace vlm::models
