#pragma once

#include <memory>
#include <optional>

#include "models/layers/block_indexer.h"
#include "models/layers/decoder.h"

namespace vlm::models {

struct SelfAttentionWeights {
  Index head_size = 0;  ///< The numbers of query and key-value heads follow from the shapes.
  LinearWeights query, key, value, output;
  std::optional<RmsNormWeights> query_norm, key_norm;  ///< Of each head, before it is turned.
  Rope rope;
  /// Each head of `query` is followed by as many gates, whose sigmoids multiply the head's result.
  bool gated = false;
  /// If set, a query sees only the blocks of positions that this chooses. It turns by `rope` too.
  std::optional<BlockIndexerWeights> indexer;
};

/// Causal attention with grouped queries, over paged keys and values.
std::unique_ptr<Mixer> make_self_attention(SelfAttentionWeights weights);

}  // namespace vlm::models
