#pragma once

#include <optional>
#include <vector>

#include "models/layers/rope.h"
#include "models/layers/swiglu.h"
#include "models/layers/weights.h"

namespace vlm::models::dspark {

/// The rows of one pass: the anchor, which is the newest token, and then masks.
struct Block {
  Index rows = 0;
  Index mask_token = 0;
  /// If so, each row guesses the token after its own position. Otherwise it guesses the one at that
  /// position, and the anchor's row is idle.
  bool drafts_from_anchor = true;

  Index drafts() const { return drafts_from_anchor ? rows : rows - 1; }
};

/// What a block's row sees in one layer.
struct Reach {
  Index window = 0;     ///< The positions up to its own. 0: all.
  bool causal = false;  ///< Whether the block's later rows are hidden.
};

struct LayerWeights {
  Reach reach;
  RmsNormWeights attention_norm, query_norm, key_norm, feed_forward_norm;
  LinearWeights query, key, value, output;
  SwigluWeights feed_forward;
};

struct BackboneWeights {
  Block block;
  Rope rope;
  kernels::WeightMatrix embeddings;
  LinearWeights fusion;  ///< From a position's taps to the input of every layer's keys and values.
  RmsNormWeights fusion_norm, final_norm;
  std::vector<LayerWeights> layers;
};

/// How a row's state z and the code e of the token before its draft give the `mix` whose product
/// with `biases` is added to the logits.
enum class MarkovKind {
  Vanilla,    ///< mix = e
  Gated,      ///< mix = sigmoid(mixer [z; e]) * e
  Recurrent,  ///< (g, c, o) = mixer [s; e; z], s moves to tanh(c) by sigmoid(-g), mix = tanh(o)
};

struct MarkovWeights {
  MarkovKind kind = MarkovKind::Vanilla;
  kernels::WeightMatrix codes;   ///< A row for each of the model's tokens.
  kernels::WeightMatrix biases;  ///< A row for each of the head's.
  LinearWeights mixer;
};

/// The logit of a draft's acceptance, from [z; e], or from z alone if it has only so many weights.
struct ConfidenceWeights {
  std::vector<float> weights;
  float bias = 0;
};

struct ChainWeights {
  kernels::WeightMatrix head;
  std::vector<TokenId> tokens;  ///< For each row of the head. Empty if it has the model's.
  std::optional<MarkovWeights> markov;
  std::optional<ConfidenceWeights> confidence;
};

struct Weights {
  std::vector<Index> taps;
  BackboneWeights backbone;
  ChainWeights chain;
};

}  // namespace vlm::models::dspark
