#pragma once

#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "models/layers/decoder.h"

namespace vlm::models {

/// Merges each run of `size` positions into one key: for each channel, a softmax over the run of
/// gate(x) + biases weighs their keys.
struct KeyPoolWeights {
  Index size = 0;
  LinearWeights gate;
  std::vector<float> biases;  ///< A row of a key's size for each place in the run.
};

/// Chooses the positions that a query attends to. A key scores the sum over heads of
/// head_weights(x) * relu(query . key), and of equal scores the earlier wins.
struct IndexerWeights {
  LinearWeights query;  ///< From the normed low-rank query. The number of heads follows from it.
  LinearWeights key;
  LayerNormWeights key_norm;
  LinearWeights head_weights;
  std::optional<Rope> rope;  ///< Turns the first values of the key and of each head.
  /// With pools, a query takes the best chosen_positions / size of them, and always the positions
  /// after the last whole pool. They make sequences recurrent.
  std::optional<KeyPoolWeights> pool;
  Index chosen_positions = 0;
};

/// Every query sees all earlier positions.
struct NoSelection {};
/// Queries see what the nearest earlier layer with an indexer chose. There must be one.
struct SharedSelection {};

/// For each head, the rows that make its keys from the latent and then those that make its values.
struct JoinedExpansion {
  kernels::WeightMatrix matrix;
};

/// The same as llama.cpp stores it, with a matrix for each head.
struct SplitExpansion {
  std::vector<kernels::WeightMatrix> keys;    ///< Transposed: a row for each value of the latent.
  std::vector<kernels::WeightMatrix> values;  ///< A row for each value of the head.
};

struct LowRankQuery {
  LinearWeights down;
  RmsNormWeights norm;
};

/// Sizes follow from the shapes. The latent has that of its norm. Any further outputs of `latent`
/// are a key that all heads share, which meets the last values of each query head.
struct LatentAttentionWeights {
  Index heads = 0;
  std::optional<LowRankQuery> low_rank_query;  ///< If present, `query` takes its result.
  LinearWeights query;
  LinearWeights latent;
  RmsNormWeights latent_norm;
  std::variant<JoinedExpansion, SplitExpansion> expansion;
  LinearWeights output;
  std::optional<Rope> rope;  ///< Turns the shared key, and what meets it.
  /// Multiplies the scores, besides 1 / sqrt(size of a query head). YaRN has one.
  float score_factor = 1;
  std::variant<NoSelection, IndexerWeights, SharedSelection> selection;
};

/// Multi-head latent attention. Only the latent is cached, and it serves as both key and value.
std::unique_ptr<Mixer> make_latent_attention(LatentAttentionWeights weights);

}  // namespace vlm::models
