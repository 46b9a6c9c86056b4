#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/layers/decoder.h"

namespace vlm::models {

/// up(x), or up(down(x)) where the model stores two factors of low rank.
struct FactoredWeights {
  std::optional<LinearWeights> down;
  LinearWeights up;
};

/// For each value head, with a state S of key_size by value_size that starts as zero:
///
///     q, k, v = silu(convolution(projections of x)), with q and k then of unit length
///     S = diag(exp(g)) S;  S += sigmoid(strength(x)) k (v - S'k)';  o = S'q / sqrt(key_size)
///     y = output(norm(o) * activation(gate(x)))
struct DeltaRuleWeights {
  /// Which key head serves value head h, where those are more.
  enum class HeadOrder {
    Grouped,  ///< h / (value heads / key heads), as in transformers.
    Tiled,    ///< h % key heads, as in a GGUF.
  };
  enum class GateActivation { Sigmoid, Silu };

  Index key_size = 0;  ///< Of one head. The numbers of heads follow from the shapes.
  Index value_size = 0;
  HeadOrder head_order = HeadOrder::Grouped;
  LinearWeights query, key, value;  ///< A fused projection is given as three slices of its rows.
  /// The taps of each channel of the query, then the key, then the value. The last is the newest.
  std::vector<float> convolution;

  /// z = decay(x) + decay_bias has a value for each value head, or for each of its key channels.
  /// g = lower_bound * sigmoid(rate * z) if there is a bound, and otherwise -rate * softplus(z).
  FactoredWeights decay;
  std::vector<float> decay_bias;
  std::vector<float> decay_rates;  ///< exp(A_log) for each value head, and so positive.
  std::optional<float> decay_lower_bound;
  LinearWeights strength;  ///< Beta: an output for each value head.

  RmsNormWeights norm;  ///< Of one head, shared by all.
  FactoredWeights gate;
  GateActivation gate_activation = GateActivation::Sigmoid;
  LinearWeights output;
};

/// The gated delta rule: KDA, and the linear attention of Qwen3.5. It makes sequences recurrent.
std::unique_ptr<Mixer> make_delta_rule(DeltaRuleWeights weights);

}  // namespace vlm::models
