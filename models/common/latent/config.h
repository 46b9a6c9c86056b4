#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "models/family.h"
#include "models/layers/rope.h"

/// The decoders that descend from DeepSeek V3: latent attention, perhaps sparse and perhaps between
/// KDA layers, and a mixture of experts after the first few layers.
namespace vlm::models::latent {

inline constexpr Index kMaxLayers = 1024;
inline constexpr Index kMaxStreams = 8;
inline constexpr Index kMaxSinkhornIterations = 1000;
inline constexpr float kNoLimit = std::numeric_limits<float>::infinity();
/// Of the indexer's norm, and in most families of the two latents' norms.
inline constexpr float kInnerEpsilon = 1e-6F;

struct AttentionConfig {
  Index heads = 0;
  Index query_rank = 0;  ///< 0: one projection makes the queries.
  Index latent_size = 0;
  Index own_key_size = 0;     ///< The part of a key that each head makes from the latent.
  Index shared_key_size = 0;  ///< The part that all heads share, and that RoPE turns.
  Index value_size = 0;
  std::optional<Rope::Pairing> pairing;  ///< Unset: nothing is turned.
  std::optional<float> epsilon;          ///< Unset: that of the other norms.
};

struct IndexerConfig {
  Index heads = 0;
  Index head_size = 0;
  Index chosen_positions = 0;
  Index pool_size = 0;  ///< 0: it scores single positions.
  Rope::Pairing pairing = Rope::Pairing::Halves;
};

struct KdaConfig {
  Index heads = 0;
  Index head_size = 0;
  Index taps = 0;
  std::optional<float> lower_bound;
  /// Every fourth layer from this one has attention instead, unless the configuration lists them.
  Index first_attention_layer = 0;
  Index first_listed_layer = 0;  ///< The number that those lists give to the first layer.
};

struct ExpertsConfig {
  Index count = 0;
  Index per_token = 0;
  Index shared = 0;
  Index hidden_width = 0;
  Index groups = 1;
  Index groups_per_token = 1;
  bool renormalize = true;
  float scale = 1;
};

struct StreamsConfig {
  Index count = 0;
  Index sinkhorn_iterations = 0;
  float epsilon = 0;
};

/// A family states this as transformers' defaults, which also says which parts it has. A checkpoint
/// overrides the numbers.
struct Shape {
  Index layers = 0;
  Index dense_layers = 0;  ///< The first ones, unless the configuration lists them.
  Index width = 0;
  Index hidden_width = 0;
  Index context = 0;
  float epsilon = 0;
  std::optional<float> swiglu_limit;
  AttentionConfig attention;
  std::optional<IndexerConfig> indexer;
  std::optional<KdaConfig> kda;
  ExpertsConfig experts;
  std::optional<StreamsConfig> streams;  ///< Hyper-connections.
};

struct LayerConfig {
  bool is_kda = false;
  bool shares_selection = false;  ///< With the nearest earlier indexer, in place of its own.
  bool is_dense = false;
  float routed_limit = kNoLimit;
  float unrouted_limit = kNoLimit;  ///< Of the dense block or the shared experts.
};

struct Config : Shape {
  /// The decoder's layers, and then those for multi-token prediction that are declared.
  std::vector<LayerConfig> stack;
};

Config read_config_json(const Binder& tensors, const DecoderLayout& layout, const Shape& family);
Config read_gguf_config(const Binder& tensors, const DecoderLayout& layout, const Shape& family);

/// Either of those, checked.
Config read_config(const Binder& tensors, const DecoderLayout& layout, const Shape& family);

/// Keeps the indexers of the first `leading` layers, and then of every `period`th.
void share_selections(Config& config, Index leading, Index period);

}  // namespace vlm::models::latent
