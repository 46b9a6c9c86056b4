#pragma once

#include <memory>

#include "models/drafter.h"
#include "models/layers/decoder.h"

namespace vlm::models {

/// Multi-token prediction. With h the output of the decoder's final norm, a row of its decoder is
///
///     join([embedding_norm(embedding of token i + 1); hidden_norm(h of token i)])
///
/// and predicts token i + 2. For the draft after that, its own final norm's output stands for h.
struct MtpWeights {
  RmsNormWeights embedding_norm, hidden_norm;
  LinearWeights join;
  DecoderWeights decoder;  ///< One layer, between the model's own embeddings and head.
};

/// For a model whose decoder has `target_layers` layers.
std::unique_ptr<Drafter> make_mtp(MtpWeights weights, Index target_layers);

}  // namespace vlm::models
