#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/layers/decoder.h"

namespace vlm::models {

/// Rotary positions. Pair i of a head turns by position * frequencies[i]; the rest stays.
struct Rope {
  enum class Pairing {
    Halves,      ///< Value i with value i + pairs, as in transformers.
    Neighbours,  ///< Value 2i with value 2i + 1, as in a GGUF of architecture `llama`.
  };
  std::vector<float> frequencies;
  Pairing pairing = Pairing::Halves;
};

struct SelfAttentionWeights {
  Index head_size = 0;  ///< The numbers of query and key-value heads follow from the shapes.
  LinearWeights query, key, value, output;
  std::optional<RmsNormWeights> query_norm, key_norm;  ///< Of each head, before it is turned.
  Rope rope;
};

/// Causal attention with grouped queries, over paged keys and values.
std::unique_ptr<Mixer> make_self_attention(SelfAttentionWeights weights);

}  // namespace vlm::models
