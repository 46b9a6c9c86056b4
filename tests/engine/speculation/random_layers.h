#pragma once

#include <deque>
#include <random>
#include <vector>

#include "models/layers/decoder.h"
#include "models/mtp.h"

namespace vlm::test {

enum class Mixers {
  Dense,
  Sparse,     ///< Latent attention with an indexer.
  Recurrent,  ///< The delta rule, and latent attention whose indexer pools its keys.
};

/// Random weights between the embeddings and head of another decoder. It must outlive them.
class RandomLayers {
 public:
  explicit RandomLayers(const models::Decoder& ends)
      : embeddings_(ends.embeddings()), head_(ends.head()), width_(ends.width()) {}

  models::DecoderWeights decoder(Mixers mixers);
  models::MtpWeights mtp(Mixers mixers);

 private:
  std::vector<float> values(Index size, float mean, float deviation);
  models::LinearWeights linear(Index outputs, Index inputs);
  models::RmsNormWeights norm(Index size) { return {values(size, 1, 0.1F), 1e-5F}; }
  std::unique_ptr<models::Mixer> attention(Mixers mixers);
  std::unique_ptr<models::Mixer> delta_rule();
  models::DecoderLayer layer(std::unique_ptr<models::Mixer> mixer);

  kernels::WeightMatrix embeddings_, head_;
  Index width_;
  std::mt19937 random_{3};
  std::deque<std::vector<float>> matrices_;
};

}  // namespace vlm::test
