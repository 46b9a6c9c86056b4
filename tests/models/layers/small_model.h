#pragma once

#include <deque>
#include <random>

#include "models/layers/decoder.h"
#include "models/layers/resampler.h"
#include "models/layers/siglip_tower.h"
#include "tests/kernels/support.h"

namespace vlm::test {

/// Random weights for a small MiniCPM-V, with the real one's awkward sizes. It must outlive them.
class SmallModel {
 public:
  static constexpr Index kWidth = 256;
  static constexpr Index kVocabulary = 301;
  static constexpr Index kQueries = 64;
  static constexpr Index kPatchSize = 14;

  models::SiglipWeights tower();
  models::ResamplerWeights resampler();
  /// The first layer's key bias is `key_bias` in a few slowly turning channels.
  models::DecoderWeights decoder(kernels::WeightFormat format, float key_bias = 0);

 private:
  kernels::WeightMatrix matrix(Index rows, Index cols, float gain = 1,
                               kernels::WeightFormat format = kernels::WeightFormat::F16);
  std::vector<float> vector(Index size, float mean);
  models::LinearWeights linear(Index rows, Index cols) {
    return {matrix(rows, cols), vector(rows, 0)};
  }
  models::LayerNormWeights layer_norm(Index size) {
    return {vector(size, 1), vector(size, 0), 1e-6F};
  }
  models::RmsNormWeights rms_norm(Index size) { return {vector(size, 1), 1e-6F}; }

  std::mt19937_64 random_{10};
  std::deque<RandomWeights> matrices_;
};

}  // namespace vlm::test
