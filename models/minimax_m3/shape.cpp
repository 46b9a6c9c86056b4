#include "models/minimax_m3/shape.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "loaders/text.h"
#include "models/common/decoder_ends.h"
#include "models/common/rope.h"
#include "models/common/settings.h"

namespace vlm::models {
namespace {

using kernels::kLargestBlock;
using kernels::kLargestHead;
using loaders::Metadata;

constexpr Index kMaxLayers = 4096;
constexpr Index kMaxHeads = 1 << 16;
constexpr Index kMaxChosenBlocks = 4096;

// As published. A GGUF does not store the gating.
constexpr kernels::Gating kGating{.limit = 7, .slope = 1.702F, .shift = 1};
constexpr kernels::BlockRule kRule{.size = 128, .chosen = 16, .local = 1};
constexpr Index kIndexHeadSize = 128;

/// Whether each layer has a feature by a list of 0s and 1s, or `fallback` without one.
std::vector<bool> read_flags(const Metadata& config, std::string_view key, Index layers,
                             bool fallback) {
  std::vector<bool> flags(layers, fallback);
  if (const auto list = config.find<Metadata::Integers>(key)) {
    check_layer_list(config, key, list->size(), layers);
    for (Index layer = 0; layer < layers; ++layer) flags[layer] = (*list)[layer] != 0;
  }
  return flags;
}

/// Replaces those by a list of types if there is one, in which `plain` is the lack of the feature.
void read_types(const Metadata& config, std::string_view key, std::string_view plain,
                std::initializer_list<std::string_view> others, std::vector<bool>& flags) {
  const auto types = config.find<Metadata::Strings>(key);
  if (!types) return;
  check_layer_list(config, key, types->size(), std::ssize(flags));
  for (std::size_t layer = 0; layer < flags.size(); ++layer) {
    const std::string_view type = (*types)[layer];
    if (type != plain && std::ranges::count(others, type) == 0) {
      fail_unsupported(config, fmt::format("{} in {}", loaders::quote(type), key));
    }
    flags[layer] = type != plain;
  }
}

std::vector<MiniMaxShape::Layer> read_layers(const Metadata& config, const Metadata& sparse) {
  const Index count = read_count(config, "num_hidden_layers", 60, kMaxLayers);
  std::vector<bool> indexed = read_flags(sparse, "sparse_attention_freq", count, false);
  std::vector<bool> routed = read_flags(config, "moe_layer_freq", count, true);
  read_types(config, "layer_types", "full_attention", {"indexed_attention", "minimax_m3_sparse"},
             indexed);
  read_types(config, "mlp_layer_types", "dense", {"sparse"}, routed);
  const std::vector<bool> keys_alone =
      read_flags(sparse, "sparse_disable_index_value", count, true);

  std::vector<MiniMaxShape::Layer> layers;
  for (Index layer = 0; layer < count; ++layer) {
    if (indexed[layer] && !keys_alone[layer]) {
      fail_unsupported(config, "an indexer with values (sparse_disable_index_value = 0)");
    }
    layers.push_back({indexed[layer], routed[layer]});
  }
  return layers;
}

/// The makers' keys, in `sparse`, overrule transformers' own.
MiniMaxShape::Indexer read_indexer(const Metadata& config, const Metadata& sparse) {
  const auto count = [&](std::string_view makers, std::string_view own, Index fallback,
                         Index most) {
    return read_count(sparse, makers, read_count(config, own, fallback, most), most);
  };
  const Index local = read_size(config, "index_local_blocks", kRule.local);
  return {
      .heads = count("sparse_num_index_heads", "index_n_heads", 4, kMaxHeads),
      .head_size = count("sparse_index_dim", "index_head_dim", kIndexHeadSize, kLargestHead),
      .rule = {.size = count("sparse_block_size", "index_block_size", kRule.size, kLargestBlock),
               .chosen =
                   count("sparse_topk_blocks", "index_topk_blocks", kRule.chosen, kMaxChosenBlocks),
               .local = read_size(sparse, "sparse_local_block", local)}};
}

void refuse_variants(const Metadata& config, const Metadata& sparse) {
  using namespace std::string_view_literals;
  // transformers saves this name, and keeps the maths.
  if (config.find<std::string_view>("hidden_act") != "silu") {
    require_setting(config, "hidden_act", "swigluoai"sv);
  }
  for (const auto* key : {"use_gemma_norm", "use_qk_norm", "use_routing_bias"}) {
    require_setting(config, key, true);
  }
  require_setting(config, "qk_norm_type", "per_head"sv);
  require_setting(config, "scoring_func", "sigmoid"sv);
  require_setting(config, "attention_output_gate", false);
  require_setting(sparse, "sparse_score_type", "max"sv);
  require_setting(sparse, "sparse_init_block", 0.0);
  for (const Metadata* keys : {&config, &sparse}) {
    require_setting(*keys, "sparse_enable_kv_share", false);
  }
}

/// transformers goes by the factor alone, and not by rotary_dim.
Index read_turned(const Metadata& config, Index head_size) {
  const Metadata rope = rope_parameters(config);
  // The releases differ in it, so it has no default.
  if (!rope.contains("rope_theta")) read_positive(config, "rope_theta");
  const double part = rope.find<double>("partial_rotary_factor")
                          .value_or(config.find<double>("partial_rotary_factor").value_or(1));
  return static_cast<Index>(static_cast<double>(head_size) * std::clamp(part, 0.0, 2.0));
}

/// The fallbacks are transformers'.
MiniMaxShape read_config_json(const Metadata& config) {
  const Metadata sparse = config.find<Metadata>("sparse_attention_config").value_or(Metadata());
  refuse_variants(config, sparse);
  const Index head_size = read_count(config, "head_dim", 128, kLargestHead);

  MiniMaxShape shape{read_layers(config, sparse)};
  shape.width = read_count(config, "hidden_size", 6144);
  shape.dense_width = read_count(config, "dense_intermediate_size", 12288);
  shape.context = read_count(config, "max_position_embeddings", 524288);
  shape.epsilon = read_positive(config, "rms_norm_eps", 1e-6F);
  shape.gating = {.limit = read_positive(config, "swiglu_limit", kGating.limit),
                  .slope = read_positive(config, "swiglu_alpha", kGating.slope),
                  .shift = kGating.shift};
  shape.attention = {.heads = read_count(config, "num_attention_heads", 64, kMaxHeads),
                     .key_value_heads = read_count(config, "num_key_value_heads", 4),
                     .head_size = head_size,
                     .turned = read_turned(config, head_size)};
  shape.indexer = read_indexer(config, sparse);
  shape.experts = {.count = read_count(config, "num_local_experts", 128),
                   .per_token = read_count(config, "num_experts_per_tok", 4),
                   .hidden_width = read_count(config, "intermediate_size", 3072),
                   .shared_width = read_count(config, "shared_intermediate_size", 3072),
                   .scale = read_positive(config, "routed_scaling_factor", 2)};
  return shape;
}

/// A file that does not list its sparse layers has at least those with experts. Some converters
/// drop every indexer, and such a file is right only as far as attention is dense anyway.
void find_gguf_indexers(const Binder& tensors, const DecoderLayout& layout, std::string_view key,
                        MiniMaxShape& shape) {
  const Index count = std::ssize(shape.layers);
  std::vector<bool> held;
  held.reserve(count);
  for (Index index = 0; index < count; ++index) {
    held.push_back(tensors.has_any(layer_prefix(tensors, layout, index) + "indexer."));
  }
  const bool any_held = std::ranges::count(held, true) > 0;
  const std::vector<bool> listed = read_flags(layout.config, key, count, false);
  for (Index index = 0; index < count; ++index) {
    MiniMaxShape::Layer& layer = shape.layers[index];
    const bool due = layout.config.contains(key) ? listed[index] : layer.has_experts;
    layer.is_sparse = held[index] || (due && any_held);
    if (due && !any_held) {
      shape.context = std::min(shape.context, shape.indexer.rule.most_positions());
    }
  }
}

MiniMaxShape read_gguf(const Binder& tensors, const DecoderLayout& layout) {
  const Metadata& config = layout.config;
  const auto key = [&](std::string_view name) {
    return fmt::format("{}.{}", layout.architecture, name);
  };
  const auto count = [&](std::string_view name, Index most = kMaxCount,
                         std::optional<Index> fallback = {}) {
    return read_count(config, key(name), fallback, most);
  };
  constexpr double kSigmoid = 2;
  require_setting(config, key("expert_gating_func"), kSigmoid);

  MiniMaxShape shape;
  const Index dense_layers = read_size(config, key("leading_dense_block_count"), 0);
  for (Index index = 0, layers = count("block_count", kMaxLayers); index < layers; ++index) {
    shape.layers.push_back({.has_experts = index >= dense_layers});
  }
  shape.width = count("embedding_length");
  shape.dense_width = count("feed_forward_length");
  shape.context = count("context_length");
  shape.epsilon = read_positive(config, key("attention.layer_norm_rms_epsilon"));
  shape.gating = kGating;
  const Index groups = count("attention.head_count_kv", kMaxHeads);
  shape.attention = {.heads = count("attention.head_count", kMaxHeads),
                     .key_value_heads = groups,
                     .head_size = count("attention.key_length", kLargestHead),
                     .turned = count("rope.dimension_count")};
  shape.indexer = {
      .heads = count("attention.indexer.head_count", kMaxHeads, groups),
      .head_size = count("attention.indexer.key_length", kLargestHead, kIndexHeadSize),
      .rule = {.size = count("attention.indexer.block_size", kLargestBlock, kRule.size),
               .chosen = count("attention.indexer.top_k", kMaxChosenBlocks, kRule.chosen),
               .local = read_size(config, key("attention.indexer.local_blocks"), kRule.local)}};
  const Index hidden_width = count("expert_feed_forward_length");
  shape.experts = {.count = count("expert_count"),
                   .per_token = count("expert_used_count"),
                   .hidden_width = hidden_width,
                   .shared_width = hidden_width * count("expert_shared_count"),
                   .scale = read_positive(config, key("expert_weights_scale"), 1),
                   .renormalize = config.find<bool>(key("expert_weights_norm")).value_or(false)};
  find_gguf_indexers(tensors, layout, key("attention.indexer.types"), shape);
  return shape;
}

void check_indexer(const Metadata& config, const MiniMaxShape& shape) {
  const auto& [heads, head_size, rule] = shape.indexer;
  if (heads != shape.attention.key_value_heads) {
    fail_unsupported(config, fmt::format("an indexer of {} heads for {} key-value heads", heads,
                                         shape.attention.key_value_heads));
  }
  check_turned(config, shape.attention.turned, head_size);
  if (rule.local > rule.chosen) {
    fail_impossible(config, fmt::format("{} local blocks cannot be among {} chosen ones",
                                        rule.local, rule.chosen));
  }
}

}  // namespace

MiniMaxShape read_minimax_shape(const Binder& tensors, const DecoderLayout& layout) {
  const Metadata& config = layout.config;
  MiniMaxShape shape = tensors.is_gguf() ? read_gguf(tensors, layout) : read_config_json(config);
  check_head_groups(config, shape.attention.heads, shape.attention.key_value_heads);
  check_turned(config, shape.attention.turned, shape.attention.head_size);
  if (std::ranges::any_of(shape.layers, &MiniMaxShape::Layer::is_sparse)) {
    check_indexer(config, shape);
  }
  return shape;
}

}  // namespace vlm::models
