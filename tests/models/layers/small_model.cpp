#include "tests/models/layers/small_model.h"

#include <algorithm>
#include <cmath>

#include "models/layers/self_attention.h"
#include "models/layers/swiglu.h"

namespace vlm::test {
namespace {

constexpr Index kTowerWidth = 144;
constexpr Index kHeadSize = 64;

}  // namespace

kernels::WeightMatrix SmallModel::matrix(Index rows, Index cols, float gain,
                                         kernels::WeightFormat format) {
  const float size = gain * std::sqrt(3.0F / static_cast<float>(cols));
  return matrices_.emplace_back(format, rows, cols, random_, size).matrix();
}

std::vector<float> SmallModel::vector(Index size, float mean) {
  std::vector<float> values(size);
  std::ranges::generate(values, [&] { return std::normal_distribution(mean, 0.1F)(random_); });
  return values;
}

models::SiglipWeights SmallModel::tower() {
  constexpr Index kHidden = 208;
  models::SiglipWeights weights{.patch_size = kPatchSize,
                                .heads = 2,
                                .pixel_mean = {0.5F, 0.5F, 0.5F},
                                .pixel_deviation = {0.5F, 0.5F, 0.5F},
                                .patch_embedding = linear(kTowerWidth, 3 * kPatchSize * kPatchSize),
                                .positions = matrix(100, kTowerWidth, 6),
                                .final_norm = layer_norm(kTowerWidth)};
  const auto square = [&] { return linear(kTowerWidth, kTowerWidth); };
  for (int block = 0; block < 5; ++block) {
    weights.blocks.push_back({layer_norm(kTowerWidth), square(), square(), square(), square(),
                              layer_norm(kTowerWidth), linear(kHidden, kTowerWidth),
                              linear(kTowerWidth, kHidden)});
  }
  return weights;
}

models::ResamplerWeights SmallModel::resampler() {
  const auto square = [&] { return linear(kWidth, kWidth); };
  return {128,
          matrix(kQueries, kWidth, 16),
          layer_norm(kWidth),
          matrix(kWidth, kTowerWidth),
          layer_norm(kWidth),
          square(),
          square(),
          square(),
          square(),
          layer_norm(kWidth),
          matrix(kWidth, kWidth)};
}

models::DecoderWeights SmallModel::decoder(kernels::WeightFormat format, float key_bias) {
  constexpr Index kHidden = 512;
  const auto stored = [&](Index rows, Index cols) {
    return models::LinearWeights{matrix(rows, cols, 1, format), vector(rows, 0)};
  };
  models::Rope rope;
  for (Index pair = 0; pair < kHeadSize / 2; ++pair) {
    rope.frequencies.push_back(std::pow(1e6F, -2.0F * static_cast<float>(pair) / kHeadSize));
  }
  models::DecoderWeights weights{matrix(kVocabulary, kWidth, 16, format),
                                 {},
                                 rms_norm(kWidth),
                                 matrix(kVocabulary, kWidth, 1, format)};
  for (int layer = 0; layer < 2; ++layer) {
    models::SelfAttentionWeights attention{.head_size = kHeadSize,
                                           .query = stored(kWidth, kWidth),
                                           .key = stored(2 * kHeadSize, kWidth),
                                           .value = stored(2 * kHeadSize, kWidth),
                                           .output = stored(kWidth, kWidth),
                                           .rope = rope};
    if (layer == 0) std::fill_n(attention.key.bias.end() - 4, 4, key_bias);
    weights.layers.push_back({rms_norm(kWidth), models::make_self_attention(std::move(attention)),
                              rms_norm(kWidth),
                              models::make_swiglu({stored(kHidden, kWidth), stored(kHidden, kWidth),
                                                   stored(kWidth, kHidden)})});
  }
  return weights;
}

}  // namespace vlm::test
