#include "tests/engine/speculation/random_layers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/layers/delta_rule.h"
#include "models/layers/latent_attention.h"
#include "models/layers/self_attention.h"
#include "models/layers/swiglu.h"

namespace vlm::test {
namespace {

constexpr Index kHeads = 2;
constexpr Index kHeadSize = 16;
constexpr Index kAllHeads = kHeads * kHeadSize;

}  // namespace

models::DecoderWeights RandomLayers::decoder(Mixers mixers) {
  models::DecoderWeights weights{embeddings_, {}, norm(width_), head_};
  weights.layers.push_back(layer(mixers == Mixers::Recurrent ? delta_rule() : attention(mixers)));
  weights.layers.push_back(layer(attention(mixers)));
  return weights;
}

models::MtpWeights RandomLayers::mtp(Mixers mixers) {
  models::MtpWeights weights{norm(width_), norm(width_), linear(width_, 2 * width_)};
  weights.decoder = {embeddings_, {}, norm(width_), head_};
  weights.decoder.layers.push_back(layer(attention(mixers)));
  return weights;
}

std::vector<float> RandomLayers::values(Index size, float mean, float deviation) {
  std::vector<float> all(size);
  std::ranges::generate(all, [&] { return std::normal_distribution(mean, deviation)(random_); });
  return all;
}

models::LinearWeights RandomLayers::linear(Index outputs, Index inputs) {
  matrices_.push_back(values(outputs * inputs, 0, 2 / std::sqrt(static_cast<float>(inputs))));
  return {kernels::as_weights({matrices_.back().data(), outputs, inputs})};
}

std::unique_ptr<models::Mixer> RandomLayers::attention(Mixers mixers) {
  if (mixers == Mixers::Dense) {
    models::Rope rope;
    rope.frequencies = values(kHeadSize / 2, 0.5F, 0.2F);
    return models::make_self_attention({.head_size = kHeadSize,
                                        .query = linear(kAllHeads, width_),
                                        .key = linear(kHeadSize, width_),
                                        .value = linear(kHeadSize, width_),
                                        .output = linear(width_, kAllHeads),
                                        .rope = rope});
  }
  constexpr Index kRank = 32;
  constexpr Index kPool = 4;
  models::IndexerWeights indexer{.query = linear(4 * kHeadSize, kRank),
                                 .key = linear(kHeadSize, width_),
                                 .head_weights = linear(4, width_),
                                 .chosen_positions = 32};
  indexer.key_norm = {values(kHeadSize, 1, 0.1F), values(kHeadSize, 0, 0.1F), 1e-6F};
  if (mixers == Mixers::Recurrent) {
    indexer.pool = {kPool, linear(kHeadSize, width_), values(kPool * kHeadSize, 0, 1)};
  }
  return models::make_latent_attention(
      {.heads = kHeads,
       .low_rank_query = models::LowRankQuery{linear(kRank, width_), norm(kRank)},
       .query = linear(kAllHeads, kRank),
       .latent = linear(kRank, width_),
       .latent_norm = norm(kRank),
       .expansion = models::JoinedExpansion{linear(2 * kAllHeads, kRank).matrix},
       .output = linear(width_, kAllHeads),
       .selection = std::move(indexer)});
}

std::unique_ptr<models::Mixer> RandomLayers::delta_rule() {
  constexpr Index kTaps = 4;
  return models::make_delta_rule({.key_size = kHeadSize,
                                  .value_size = kHeadSize,
                                  .query = linear(kAllHeads, width_),
                                  .key = linear(kAllHeads, width_),
                                  .value = linear(kAllHeads, width_),
                                  .convolution = values(3 * kAllHeads * kTaps, 0, 0.5F),
                                  .decay = {.up = linear(kHeads, width_)},
                                  .decay_bias = values(kHeads, 0, 1),
                                  .decay_rates = values(kHeads, 0.1F, 0.01F),
                                  .strength = linear(kHeads, width_),
                                  .norm = norm(kHeadSize),
                                  .gate = {.up = linear(kAllHeads, width_)},
                                  .output = linear(width_, kAllHeads)});
}

models::DecoderLayer RandomLayers::layer(std::unique_ptr<models::Mixer> mixer) {
  return {norm(width_), std::move(mixer), norm(width_),
          models::make_swiglu(
              {linear(width_, width_), linear(width_, width_), linear(width_, width_)})};
}

}  // namespace vlm::test
