#pragma once

#include <vector>

#include "kernels/attention/blocks.h"
#include "models/family.h"

namespace vlm::models {

struct MiniMaxShape {
  struct Layer {
    bool is_sparse = false;
    bool has_experts = false;
  };
  struct Attention {
    Index heads = 0, key_value_heads = 0, head_size = 0;
    Index turned = 0;  ///< The values of a head that RoPE turns, the indexer's too.
  };
  struct Indexer {
    Index heads = 0, head_size = 0;
    kernels::BlockRule rule{};
  };
  struct Experts {
    Index count = 0, per_token = 0, hidden_width = 0, shared_width = 0;
    float scale = 1;
    bool renormalize = true;
  };

  std::vector<Layer> layers;
  Index width = 0, dense_width = 0, context = 0;
  float epsilon = 0;
  kernels::Gating gating;
  Attention attention;
  Indexer indexer;
  Experts experts;
};

/// From a GGUF, from the makers' config.json or from the one that transformers saves.
MiniMaxShape read_minimax_shape(const Binder& tensors, const DecoderLayout& layout);

}  // namespace vlm::models
